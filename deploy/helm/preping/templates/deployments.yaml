{{- $name := include "preping.name" . }}
{{- $modelSecret := .Values.modelSecret | default (ternary (printf "%s-model" $name) "" (not (empty .Values.model.api_key))) }}
{{- /* Environments are left out: a running service reads them again. */}}
{{- $checksum := list .Values.model .Values.triggers | toJson | sha256sum }}
{{- range $service, $port := include "preping.ports" . | fromYaml }}
{{- $own := get $.Values.services $service }}
{{- $isStore := eq $service "memory-store" }}
{{- $http := and $isStore (include "preping.http" $) }}
{{- $variables := compact (list (ternary "" $modelSecret $isStore) (ternary $.Values.toolSecret "" (eq $service "solver"))) }}
{{- $files := dict "tls" $.Values.tls.existingSecret "kafka" $.Values.kafka.external.caSecret "redis" (ternary $.Values.redis.external.caSecret "" $isStore) }}
{{- /* The kubelet's gRPC probe cannot speak TLS. */}}
{{- $probe := printf "%s: {port: %v}" (ternary "grpc" "tcpSocket" (empty $.Values.tls.existingSecret)) $port }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "preping.metadata" (list $ $service) | nindent 2 }}
spec:
  replicas: {{ $own.replicas }}
  selector:
    matchLabels:
      {{- include "preping.selector" (list $ $service) | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "preping.selector" (list $ $service) | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/config" $checksum) ($own.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      {{- include "preping.pod" (list $ 10001) | nindent 6 }}
      terminationGracePeriodSeconds: {{ add $.Values.drainSeconds 10 }}
      {{- with pick $own "nodeSelector" "tolerations" "affinity" }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "preping.selector" (list $ $service) | nindent 14 }}
      containers:
        - name: {{ $service }}
          image: {{ $own.image | default (include "preping.image" $) | quote }}
          {{- include "preping.container" $ | nindent 10 }}
          args: [serve, {{ $service }}, --config, /etc/preping, --listen, "0.0.0.0:{{ $port }}", --metrics-port, "9090"{{ if $http }}, --http, "0.0.0.0:8080"{{ end }}]
          ports:
            - {name: grpc, containerPort: {{ $port }}}
            - {name: metrics, containerPort: 9090}
            {{- if $http }}
            - {name: http, containerPort: 8080}
            {{- end }}
          env:
            {{- include "preping.environment" (list $ $service) | nindent 12 }}
          {{- with $variables }}
          envFrom:
            {{- range . }}
            - secretRef: {name: {{ . | quote }}}
            {{- end }}
          {{- end }}
          startupProbe: { {{- $probe }}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 150}
          readinessProbe: { {{- $probe }}, periodSeconds: 5, timeoutSeconds: 5}
          livenessProbe: { {{- $probe }}, periodSeconds: 20, timeoutSeconds: 10, failureThreshold: 6}
          resources: {{ toJson $own.resources }}
          volumeMounts:
            - {name: config, mountPath: /etc/preping}
            - {name: scratch, mountPath: /tmp}
            {{- range $kind, $secret := $files }}
            {{- if $secret }}
            - {name: {{ $kind }}, mountPath: /etc/preping-{{ $kind }}}
            {{- end }}
            {{- end }}
            {{- with $own.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ $name }}-config}}
        - {name: scratch, emptyDir: {}}
        {{- range $kind, $secret := $files }}
        {{- if $secret }}
        - {name: {{ $kind }}, secret: {secretName: {{ $secret | quote }}}}
        {{- end }}
        {{- end }}
        {{- with $own.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "preping.metadata" (list $ $service) | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "preping.selector" (list $ $service) | nindent 6 }}
{{- end }}
