{{- if .Values.networkPolicy.enabled }}
{{- $peers := .Values.networkPolicy }}
{{- $release := dict "app.kubernetes.io/name" "preping" "app.kubernetes.io/instance" .Release.Name }}
{{- $ours := list (dict "podSelector" (dict "matchLabels" $release)) }}
{{- $store := list (dict "podSelector" (dict "matchLabels" (include "preping.selector" (list . "memory-store") | fromYaml))) }}
{{- /* By component, the peers that may reach each port. */}}
{{- $ingress := dict }}
{{- range $service, $port := include "preping.ports" . | fromYaml }}
{{- $_ := set $ingress $service (dict (toString $port) $ours "9090" $peers.scrapers) }}
{{- end }}
{{- $_ := set (get $ingress "memory-store") "7070" (concat $ours $peers.clients) }}
{{- if include "preping.http" . }}
{{- $_ := set (get $ingress "memory-store") "8080" (concat $ours $peers.clients) }}
{{- end }}
{{- $_ := set $ingress.proposer "7080" (ternary $peers.eventSenders list .Values.triggers.webhook.enabled) }}
{{- if .Values.kafka.enabled }}
{{- $_ := set $ingress "kafka" (dict "9092" $ours) }}
{{- end }}
{{- if .Values.redis.enabled }}
{{- $_ := set $ingress "redis" (dict "6379" $store) }}
{{- end }}
{{- range $component, $ports := $ingress }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "preping.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "preping.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- range $port, $from := $ports }}
    {{- /* An empty `from` would admit everyone. */}}
    {{- if $from }}
    - {ports: [{port: {{ $port }}}], from: {{ toJson $from }}}
    {{- end }}
    {{- end }}
{{- end }}
{{- end }}
