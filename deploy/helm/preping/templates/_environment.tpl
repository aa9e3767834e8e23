{{/* A service's variables. Takes (list $ SERVICE). */}}
{{- define "preping.environment" -}}
{{- $root := first . }}
{{- $service := last . }}
{{- $name := include "preping.name" $root }}
{{- $tokens := include "preping.tokens" $root }}
{{- with $root.Values -}}
- {name: PREPING_DRAIN_SECONDS, value: {{ .drainSeconds | quote }}}
- {name: PREPING_KAFKA, value: {{ .kafka.external.servers | default (printf "%s-kafka:9092" $name) | quote }}}
- {name: PREPING_KAFKA_PREFIX, value: {{ .kafka.prefix | quote }}}
- {name: PREPING_KAFKA_PARTITIONS, value: {{ .kafka.partitions | quote }}}
- {name: PREPING_KAFKA_TLS, value: {{ .kafka.external.tls | quote }}}
{{- if .kafka.external.caSecret }}
- {name: PREPING_KAFKA_CA, value: /etc/preping-kafka/ca.crt}
{{- end }}
{{- with .kafka.external.credentialsSecret }}
- {name: PREPING_KAFKA_MECHANISM, value: {{ $root.Values.kafka.external.mechanism }}}
{{ include "preping.fromSecret" (list "PREPING_KAFKA_USERNAME" . "username") }}
{{ include "preping.fromSecret" (list "PREPING_KAFKA_PASSWORD" . "password") }}
{{- end }}
{{- if .tls.existingSecret }}
- {name: PREPING_TLS_CERT, value: /etc/preping-tls/tls.crt}
- {name: PREPING_TLS_KEY, value: /etc/preping-tls/tls.key}
- {name: PREPING_TLS_CA, value: /etc/preping-tls/ca.crt}
{{- end }}
{{ include "preping.fromSecret" (list "PREPING_SERVICE_TOKEN" $tokens "service") }}
{{ include "preping.fromSecret" (list "PREPING_OPERATOR_TOKEN" $tokens "operator") }}
{{- if eq $service "memory-store" }}
{{ include "preping.fromSecret" (list "PREPING_AGENT_TOKEN" $tokens "agent") }}
{{ include "preping.fromSecret" (list "PREPING_FEEDBACK_TOKEN" $tokens "feedback") }}
{{- with include "preping.consoleUrl" $root }}
- {name: PREPING_CONSOLE_URL, value: {{ quote . }}}
{{- end }}
{{- if ((.console).oidc).issuer }}
{{- with .console.oidc }}
- {name: PREPING_OIDC_ISSUER, value: {{ quote .issuer }}}
- {name: PREPING_OIDC_CLIENT_ID, value: {{ quote .clientId }}}
- {name: PREPING_OIDC_GROUPS, value: {{ toJson .groups | quote }}}
{{- with .existingSecret }}
{{ include "preping.fromSecret" (list "PREPING_OIDC_CLIENT_SECRET" . "client-secret") }}
{{- end }}
{{- with .groupsClaim }}
- {name: PREPING_OIDC_GROUPS_CLAIM, value: {{ quote . }}}
{{- end }}
{{- with .scopes }}
- {name: PREPING_OIDC_SCOPES, value: {{ join " " . | quote }}}
{{- end }}
{{- end }}
{{- end }}
- {name: PREPING_RETENTION_DAYS, value: {{ .retentionDays | quote }}}
- {name: PREPING_REDIS, value: {{ .redis.external.url | default (printf "redis://%s-redis:6379" $name) | quote }}}
{{- if .redis.enabled }}
{{ include "preping.fromSecret" (list "PREPING_REDIS_PASSWORD" $tokens "redis") }}
{{- else if .redis.external.credentialsSecret }}
{{ include "preping.fromSecret" (list "PREPING_REDIS_PASSWORD" .redis.external.credentialsSecret "password") }}
{{- end }}
{{- if .redis.external.caSecret }}
- {name: PREPING_REDIS_CA, value: /etc/preping-redis/ca.crt}
{{- end }}
{{- else }}
- {name: PREPING_SERVER, value: "{{ $name }}-memory-store:7070"}
- {name: PREPING_SOLVER, value: "{{ $name }}-solver:7072"}
- {name: PREPING_CONCURRENCY, value: {{ (get .services $service).concurrency | quote }}}
{{- end }}
{{- if and (eq $service "proposer") .triggers.webhook.enabled }}
{{ include "preping.fromSecret" (list "WEBHOOK_TOKEN" $tokens "webhook") }}
{{- end }}
{{- with (get .services $service).env }}
{{ toYaml . }}
{{- end }}
{{- end }}
{{- end }}
