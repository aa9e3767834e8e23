{{- if .Values.kafka.enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "preping.metadata" (list . "kafka") | nindent 2 }}
spec:
  selector:
    {{- include "preping.selector" (list . "kafka") | nindent 4 }}
  ports: [{name: kafka, port: 9092}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "preping.metadata" (list . "kafka") | nindent 2 }}
spec:
  serviceName: {{ include "preping.name" . }}-kafka
  selector:
    matchLabels:
      {{- include "preping.selector" (list . "kafka") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "preping.selector" (list . "kafka") | nindent 8 }}
    spec:
      {{- include "preping.pod" (list . 1000) | nindent 6 }}
      containers:
        - name: kafka
          image: {{ .Values.kafka.image | quote }}
          {{- include "preping.container" . | nindent 10 }}
          # The image's own entry point writes to /opt/kafka, which is read-only here.
          command: [sh, -ec]
          args:
            - |
              cat >/tmp/server.properties <<'END'
              {{- .Files.Get "files/kafka.properties" | trim | nindent 14 }}
              controller.quorum.voters=1@localhost:9093
              listeners=PLAINTEXT://:9092,CONTROLLER://localhost:9093
              advertised.listeners=PLAINTEXT://{{ include "preping.name" . }}-kafka.{{ .Release.Namespace }}.svc:9092
              log.dirs=/data/kafka
              END
              /opt/kafka/bin/kafka-storage.sh format --ignore-formatted -t cHJlcGluZy1zaW5nbGUtMQ -c /tmp/server.properties
              exec /opt/kafka/bin/kafka-server-start.sh /tmp/server.properties
          env:
            - {name: LOG_DIR, value: /tmp/logs}
            - {name: KAFKA_HEAP_OPTS, value: -Xms256m -Xmx768m}
          readinessProbe: {tcpSocket: {port: 9092}, periodSeconds: 2}
          resources: {{ toJson .Values.kafka.resources }}
          volumeMounts: [{name: data, mountPath: /data}, {name: scratch, mountPath: /tmp}]
      volumes: [{name: scratch, emptyDir: {}}]
  {{- include "preping.volumeClaim" .Values.kafka | nindent 2 }}
{{- end }}
