{{- $model := omit .Values.model "api_key" }}
{{- $environments := deepCopy .Values.environments }}
{{- if .Values.demo.enabled }}
{{- $_ := set $environments "shop" (.Files.Get "files/demo.yaml" | fromYaml) }}
{{- end }}
{{- $triggers := omit .Values.triggers "webhook" }}
{{- if .Values.triggers.webhook.enabled }}
{{- $_ := set $triggers "webhook" (dict "listen" "0.0.0.0:7080" "token" "${WEBHOOK_TOKEN}") }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "preping.metadata" (list . "config") | nindent 2 }}
data:
  triggers.yaml: |
    {{- dict "model" $model "triggers" $triggers | toYaml | nindent 4 }}
  {{- range $name, $own := $environments }}
  environment-{{ $name }}.yaml: |
    {{- mergeOverwrite (dict "name" $name "model" (deepCopy $model)) $own | toYaml | nindent 4 }}
  {{- end }}
