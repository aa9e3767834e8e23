{{- define "preping.name" -}}
{{ ternary .Release.Name (printf "%s-preping" .Release.Name) (contains "preping" .Release.Name) | trunc 40 | trimSuffix "-" }}
{{- end }}

{{- define "preping.ports" -}}
{memory-store: 7070, proposer: 7071, solver: 7072, validator: 7073, curator: 7074}
{{- end }}

{{- define "preping.tokens" -}}
{{ .Values.tokens.existingSecret | default (printf "%s-tokens" (include "preping.name" .)) }}
{{- end }}

{{- define "preping.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* Not empty if the store serves HTTP. The value is missing after `helm upgrade --reuse-values` from release 0.1. */}}
{{- define "preping.http" -}}
{{ if dig "enabled" true (.Values.http | default dict) }}true{{ end }}
{{- end }}

{{/* The console's public origin, or nothing. A wildcard host names none. */}}
{{- define "preping.consoleUrl" -}}
{{- if (.Values.console).url }}
{{- trimSuffix "/" .Values.console.url }}
{{- else if and (.Values.ingress).enabled (not (hasPrefix "*" .Values.ingress.host)) }}
{{- ternary "http" "https" (empty .Values.ingress.tlsSecret) }}://{{ .Values.ingress.host }}
{{- end }}
{{- end }}

{{/* Where a person opens the console: there, or else through a forwarded port. */}}
{{- define "preping.consoleLink" -}}
{{ include "preping.consoleUrl" . | default (printf "%s://localhost:8080" (ternary "http" "https" (empty .Values.tls.existingSecret))) }}
{{- end }}

{{/* The next two take (list $ COMPONENT). */}}
{{- define "preping.selector" -}}
app.kubernetes.io/name: preping
app.kubernetes.io/instance: {{ (first .).Release.Name }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "preping.metadata" -}}
name: {{ include "preping.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace }}
labels:
  {{- include "preping.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{/* The `restricted` profile. Takes (list $ USER_ID). */}}
{{- define "preping.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: {{ last . }}
  runAsGroup: {{ last . }}
  fsGroup: {{ last . }}
  seccompProfile: {type: RuntimeDefault}
{{- with (first .).Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "preping.container" -}}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Takes (list VARIABLE SECRET KEY). */}}
{{- define "preping.fromSecret" -}}
- name: {{ index . 0 }}
  valueFrom: {secretKeyRef: {name: {{ index . 1 | quote }}, key: {{ index . 2 }}}}
{{- end }}

{{/* Takes the values of kafka or redis. */}}
{{- define "preping.volumeClaim" -}}
volumeClaimTemplates:
  - metadata: {name: data}
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: {{ .storage }}}}
      {{- with .storageClass }}
      storageClassName: {{ . | quote }}
      {{- end }}
{{- end }}
