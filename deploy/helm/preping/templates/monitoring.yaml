{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "preping.metadata" (list . "metrics") | nindent 2 }}
  {{- with .Values.monitoring.labels }}
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: preping
      app.kubernetes.io/instance: {{ .Release.Name }}
  endpoints: [{port: metrics}]
{{- end }}
{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "preping.metadata" (list . "alerts") | nindent 2 }}
  {{- with .Values.monitoring.labels }}
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace "> 20 # monitoring.dollarsPerHour" (printf "> %v" .Values.monitoring.dollarsPerHour) | replace "http://localhost:8080" (include "preping.consoleLink" .) | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "preping.metadata" (list . "dashboard") | nindent 2 }}
    grafana_dashboard: "1"
  {{- with .Values.monitoring.labels }}
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  preping.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
