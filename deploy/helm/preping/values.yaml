image:
  # Made by `make image`. None is published.
  repository: preping
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets for a private registry.
  pullSecrets: []

# The `model` block of preping.yaml, for every environment and rule that does not override it.
model:
  # Required.
  name: ""
  # By default, OpenAI's.
  base_url: ""
  # Kept in a Secret, as OPENAI_API_KEY. For a real installation, use modelSecret.
  api_key: ""

# An existing Secret whose keys become variables wherever a model is called: OPENAI_API_KEY, or any that you write as ${NAME}.
modelSecret: ""

# Environments by name. Each is the content of a preping.yaml. A change here restarts no pod, and applies within two minutes.
environments: {}
  # billing:
  #   environment:
  #     mcp: {url: "http://billing.tools:8000/mcp", headers: {Authorization: "Bearer ${BILLING_TOKEN}"}}
  #   watch: {first_build: true}

# An existing Secret whose keys become variables in solver pods, and in no others.
toolSecret: ""

demo:
  # Adds the example shop, and starts a run of 2 x 5 tasks.
  enabled: false

# What events about tool servers may set off. With no rules, nothing.
triggers:
  rules: []
    # - names: ["com.example/*"]
    #   urls: ["https://*.tools.example.com/"]
    #   practice: {max_cost: 5}
  # The most that triggered runs may spend in a UTC day: max_cost or max_tokens. Rules need one.
  daily: {}
  # MCP Registry APIs to poll, each as {url, headers, seconds}.
  registries: []
  webhook:
    # Takes CloudEvents at POST /events on port 7080 of the proposer's Service.
    enabled: false

tokens:
  # A Secret with the keys agent, feedback, operator, service, webhook and redis. Without it they are generated once.
  # Set it wherever Helm cannot read the cluster, as under Argo CD.
  existingSecret: ""

tls:
  # A Secret with tls.crt, tls.key and ca.crt, for gRPC and HTTP. It must name the memory store's and the solver's Services.
  existingSecret: ""

http:
  # Serves the console, and playbooks over HTTP, on port 8080 of the memory store's Service.
  enabled: true

console:
  # Where people open it, such as https://preping.example.com. Alerts link to it. By default, the Ingress's host:
  # with https if ingress.tlsSecret is set, and otherwise with http. So set it if TLS ends further out.
  url: ""
  # Sign-in through an OpenID Connect provider. Without it, people sign in with a token.
  oidc:
    # The provider, such as https://login.example.com. Setting it turns this on.
    issuer: ""
    # Required. What the provider calls this console.
    clientId: ""
    # A Secret with the key client-secret. Leave it out for a public client.
    existingSecret: ""
    # The claim that lists a person's groups. By default, `groups`.
    groupsClaim: ""
    # The scopes to ask for, in place of the default ones, such as [openid, email, groups].
    scopes: []
    # Required. What each group may do: a role (viewer, reviewer, operator or admin), and patterns of environment names.
    groups: {}
      # billing-team: {role: reviewer, environments: ["billing-*"]}

ingress:
  # Routes a host name to the HTTP port. The controller's pods must be among networkPolicy.clients.
  enabled: false
  # By default, the cluster's.
  className: ""
  # Required, such as preping.example.com.
  host: ""
  # For the controller. With tls.existingSecret the port speaks HTTPS, which most controllers have to be told.
  annotations: {}
  # A Secret with the host's tls.crt and tls.key. Without it, end TLS further out, or tokens travel in the clear.
  tlsSecret: ""

# How long trajectories that no bullet cites are kept. 0 keeps them all.
retentionDays: 30
# How long a pod that is told to stop may go on with the work that it holds.
drainSeconds: 120

# Each also takes env, volumes, volumeMounts, podAnnotations, nodeSelector, tolerations and affinity.
# `concurrency` is how many messages a replica handles at once.
services:
  memory-store:
    replicas: 2
    resources: {requests: {cpu: 100m, memory: 192Mi}, limits: {memory: 1Gi}}
  proposer:
    replicas: 1
    concurrency: 64
    resources: {requests: {cpu: 50m, memory: 192Mi}, limits: {memory: 512Mi}}
  solver:
    replicas: 2
    # Each stdio episode is a process in this pod.
    concurrency: 16
    # An image that adds stdio servers to ours, as REPOSITORY:TAG.
    image: ""
    resources: {requests: {cpu: 200m, memory: 512Mi}, limits: {memory: 3Gi}}
  validator:
    replicas: 1
    concurrency: 64
    resources: {requests: {cpu: 50m, memory: 192Mi}, limits: {memory: 512Mi}}
  curator:
    replicas: 1
    concurrency: 64
    resources: {requests: {cpu: 50m, memory: 192Mi}, limits: {memory: 512Mi}}

kafka:
  # One node with no authentication, which only the NetworkPolicy guards. Turn it off to use `external`.
  enabled: true
  image: docker.io/apache/kafka:4.1.0
  storage: 4Gi
  # By default, the cluster's.
  storageClass: ""
  resources: {requests: {cpu: 100m, memory: 768Mi}, limits: {memory: 1536Mi}}
  # Put before the names of topics and groups.
  prefix: preping.
  # For new topics. It bounds the useful replicas of a service.
  partitions: 12
  external:
    # HOST:PORT, separated by commas.
    servers: ""
    tls: false
    # A Secret with ca.crt, for a private authority.
    caSecret: ""
    # A Secret with username and password, for SASL.
    credentialsSecret: ""
    # PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512.
    mechanism: SCRAM-SHA-512

redis:
  # One node with an append-only file. Turn it off to use `external`.
  enabled: true
  image: docker.io/library/redis:8.2
  storage: 8Gi
  # By default, the cluster's.
  storageClass: ""
  # Redis refuses writes at three quarters of the memory limit, and evicts nothing. Keep `storage` at four times the limit.
  resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 2Gi}}
  external:
    # redis://HOST:PORT/0, or rediss:// for TLS. Redis 7 or later, not in cluster mode, that evicts nothing.
    url: ""
    # A Secret with password.
    credentialsSecret: ""
    # A Secret with ca.crt, for a private authority.
    caSecret: ""

networkPolicy:
  # Limits who may connect to each pod. Outgoing traffic is not limited.
  enabled: true
  # NetworkPolicy peers that may reach the memory store (gRPC and HTTP), the webhook and /metrics.
  # By default, any pod in the cluster.
  clients: [{namespaceSelector: {}}]
  eventSenders: [{namespaceSelector: {}}]
  scrapers: [{namespaceSelector: {}}]

monitoring:
  # The first two need the Prometheus Operator.
  serviceMonitor: false
  prometheusRule: false
  # A ConfigMap that Grafana's sidecar picks up.
  dashboard: false
  # Added to all three, for the selectors of your Prometheus and Grafana.
  labels: {}
  # The alert on fast spending fires above this, over all environments.
  dollarsPerHour: 20
