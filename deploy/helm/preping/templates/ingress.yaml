{{- if (.Values.ingress).enabled }}
{{- $own := .Values.ingress }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "preping.metadata" (list . "memory-store") | nindent 2 }}
  {{- with $own.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- with $own.className }}
  ingressClassName: {{ . | quote }}
  {{- end }}
  {{- with $own.tlsSecret }}
  tls: [{hosts: [{{ $own.host | quote }}], secretName: {{ . | quote }}}]
  {{- end }}
  rules:
    - host: {{ $own.host | quote }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend: {service: {name: {{ include "preping.name" . }}-memory-store, port: {name: http}}}
{{- end }}
