{{- range $service, $port := include "preping.ports" . | fromYaml }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "preping.metadata" (list $ $service) | nindent 2 }}
spec:
  selector:
    {{- include "preping.selector" (list $ $service) | nindent 4 }}
  ports:
    - {name: grpc, port: {{ $port }}, appProtocol: grpc}
    - {name: metrics, port: 9090}
    {{- if and (eq $service "memory-store") (include "preping.http" $) }}
    - {name: http, port: 8080, appProtocol: {{ ternary "http" "https" (empty $.Values.tls.existingSecret) }}}
    {{- end }}
    {{- if and (eq $service "proposer") $.Values.triggers.webhook.enabled }}
    - {name: webhook, port: 7080}
    {{- end }}
{{- end }}
