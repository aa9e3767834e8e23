{{- with .Values }}
{{- if not .model.name }}
{{- fail "Name a model: --set model.name=NAME. The image has no embedded one." }}
{{- end }}
{{- if and .model.api_key .modelSecret }}
{{- fail "Give either model.api_key or modelSecret." }}
{{- end }}
{{- if eq .kafka.enabled (not (empty .kafka.external.servers)) }}
{{- fail "Either keep kafka.enabled, or turn it off and set kafka.external.servers." }}
{{- end }}
{{- if and .kafka.enabled (or .kafka.external.tls .kafka.external.caSecret .kafka.external.credentialsSecret) }}
{{- fail "kafka.external applies only with kafka.enabled=false." }}
{{- end }}
{{- if eq .redis.enabled (not (empty .redis.external.url)) }}
{{- fail "Either keep redis.enabled, or turn it off and set redis.external.url." }}
{{- end }}
{{- if and .triggers.rules (not .triggers.daily) }}
{{- fail "triggers.rules need a cap on spending: set triggers.daily.max_cost or max_tokens." }}
{{- end }}
{{- if and .demo.enabled (hasKey .environments "shop") }}
{{- fail "demo.enabled adds an environment named shop, and you have one already." }}
{{- end }}
{{- if (.ingress).enabled }}
{{- if not (include "preping.http" $) }}
{{- fail "ingress.enabled needs http.enabled." }}
{{- end }}
{{- if not .ingress.host }}
{{- fail "Name the Ingress's host: --set ingress.host=NAME." }}
{{- end }}
{{- if and .networkPolicy.enabled (not .networkPolicy.clients) }}
{{- fail "The Ingress could not reach the memory store. Add its controller to networkPolicy.clients." }}
{{- end }}
{{- end }}
{{- $oidc := (.console).oidc | default dict }}
{{- if and (or (.console).url $oidc.issuer) (not (include "preping.http" $)) }}
{{- fail "The console needs http.enabled." }}
{{- end }}
{{- if $oidc.issuer }}
{{- if not $oidc.clientId }}
{{- fail "console.oidc.issuer needs console.oidc.clientId." }}
{{- end }}
{{- if not $oidc.groups }}
{{- fail "Nobody could sign in through the provider. Give a group a role in console.oidc.groups." }}
{{- end }}
{{- if not (include "preping.consoleUrl" $) }}
{{- fail "The provider has to send people back to the console. Set console.url, or an Ingress with one host." }}
{{- end }}
{{- else if compact (values $oidc) }}
{{- fail "console.oidc applies only with console.oidc.issuer." }}
{{- end }}
{{- if regexMatch `"api_key":"[^$]` (toJson (list .environments .triggers .model.roles)) }}
{{- fail "An api_key would be readable in a ConfigMap. Write it as ${NAME}, and put NAME in modelSecret." }}
{{- end }}
{{- end }}
