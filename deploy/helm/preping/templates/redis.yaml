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
          command: [redis-server, --dir, /data, --appendonly, "yes", --save, "", --requirepass, $(PASSWORD),
            --maxmemory, {{ include "preping.maxmemory" .Values.redis | quote }}, --maxmemory-policy, noeviction]
          env:
            {{- include "preping.fromSecret" (list "PASSWORD" (include "preping.tokens" .) "redis") | nindent 12 }}
          readinessProbe: {tcpSocket: {port: 6379}, periodSeconds: 2}
          resources: {{ toJson .Values.redis.resources }}
          volumeMounts: [{name: data, mountPath: /data}]
  {{- include "preping.volumeClaim" .Values.redis | nindent 2 }}
{{- end }}

{{- /* Three quarters of the memory limit, in bytes, or 0 for none. The rest is for rewriting the append-only file. */}}
{{- define "preping.maxmemory" }}
{{- $limit := ((.resources).limits).memory | default 0 | toString }}
{{- $unit := regexFind "[A-Za-z]+$" $limit }}
{{- $units := dict "" 1 "m" 1e-3 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 }}
{{- if not (hasKey $units $unit) }}
{{- fail (printf "redis.resources.limits.memory is %s. Write it like 2Gi or 500M." $limit) }}
{{- end }}
{{- mulf (trimSuffix $unit $limit) (get $units $unit) 0.75 | int64 }}
{{- end }}
