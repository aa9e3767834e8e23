{{- if .Values.redis.enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "preping.metadata" (list . "redis") | nindent 2 }}
spec:
  selector:
    {{- include "preping.selector" (list . "redis") | nindent 4 }}
  ports: [{name: redis, port: 6379}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "preping.metadata" (list . "redis") | nindent 2 }}
spec:
  serviceName: {{ include "preping.name" . }}-redis
  selector:
    matchLabels:
      {{- include "preping.selector" (list . "redis") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "preping.selector" (list . "redis") | nindent 8 }}
    spec:
      {{- include "preping.pod" (list . 999) | nindent 6 }}
      containers:
        - name: redis
          image: {{ .Values.redis.image | quote }}
          {{- include "preping.container" . | nindent 10 }}
          command: [redis-server, --dir, /data, --appendonly, "yes", --save, "", --requirepass, $(PASSWORD)]
          env:
            {{- include "preping.fromSecret" (list "PASSWORD" (include "preping.tokens" .) "redis") | nindent 12 }}
          readinessProbe: {tcpSocket: {port: 6379}, periodSeconds: 2}
          resources: {{ toJson .Values.redis.resources }}
          volumeMounts: [{name: data, mountPath: /data}]
  {{- include "preping.volumeClaim" .Values.redis | nindent 2 }}
{{- end }}
