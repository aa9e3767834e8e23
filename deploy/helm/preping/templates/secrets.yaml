{{- if not .Values.tokens.existingSecret }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (include "preping.tokens" .)).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "preping.metadata" (list . "tokens") | nindent 2 }}
  annotations:
    # Like the volumes, they outlive an uninstall.
    helm.sh/resource-policy: keep
data:
  {{- range list "agent" "feedback" "operator" "service" "webhook" "redis" }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 40 | b64enc) | quote }}
  {{- end }}
{{- end }}
{{- with .Values.model.api_key }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "preping.metadata" (list $ "model") | nindent 2 }}
data:
  OPENAI_API_KEY: {{ b64enc . | quote }}
{{- end }}
