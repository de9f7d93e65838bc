# Build the image from the Dockerfile, and push it to a registry that your nodes can reach.
image:
  repository: schedbus
  tag: ""  # The chart's appVersion, if empty.
  digest: ""  # sha256:..., which then decides what runs.
  pullPolicy: IfNotPresent
  pullSecrets: []

# For every object, pods included. They are in no selector, so they may change.
commonLabels: {}

serviceAccount:
  annotations: {}

# For the containers of watcher, cache and reconciler. Each of those can add its own, by these names.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# This cluster's name on the bus. For Karmada, the member's name.
clusterName: default

# What the watcher publishes, of the kinds in files/kinds.yaml. `estimates` stands for all that
# estimates read. Add `volcanoconfig` for Volcano's ConfigMap, and `colocation` for Koordinator's.
# Each controller adds the kinds that it reads.
kinds: [estimates, podgroup, replicaset, statefulset, broadcastjob, nodemetric]
# Your own kinds, from an image that holds their module:
#   - {name: widget, import: "acme.kinds:WIDGET", apiGroup: acme.example, resource: widgets}
customKinds: []

# podgroup, batchresource, broadcastjob, or module:CONTROLLER.
# With none there is no reconciler, and no permission to write anything.
controllers: []
# The controllers report their writes as diffs, and get no permission to make them.
dryRun: false

# Any other flag, for all services, such as {scheduler-name: [volcano, batch], workers: 10}.
settings: {}

# With neither `url` nor `urlSecret`, the chart runs a NATS of its own: see `trial`.
nats:
  url: ""  # Without a password.
  urlSecret: ""  # Keys watcher, cache and reconciler: each a URL with that service's password.
  domain: ""  # The JetStream domain, if the URL is a leaf node's.
  credsSecret: ""  # Keys watcher, cache and reconciler: each a NATS credentials file.
  tlsSecret: ""  # Key ca.crt; with `clientCertificate`, also tls.crt and tls.key.
  clientCertificate: false

# Likewise.
redis:
  url: ""  # Without a password.
  urlSecret: ""  # Key url.
  tlsSecret: ""  # Mounted at /etc/schedbus/redis-tls, for the URL's ssl_ca_certs and the like.

# A Secret with the key kubeconfig, to work on another cluster than this one.
# The chart then grants nothing here.
kubeconfigSecret: ""

rbac:
  # For clusters that run the admission plugin OwnerReferencesPermissionEnforcement.
  ownerFinalizers: false
  # ClusterRole rules for your own controllers. A dry run gets only their get and list.
  reconcilerRules: []

# docs/deployment.md says how the resources were sized.
watcher:
  enabled: true
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {memory: 1Gi}

cache:
  enabled: true
  replicas: 2
  resources:
    requests: {cpu: 200m, memory: 320Mi}
    limits: {memory: 1280Mi}

reconciler:
  replicas: 2
  resources:
    requests: {cpu: 200m, memory: 128Mi}
    limits: {memory: 512Mi}
  # Needs an adapter that serves `metric` on the external metrics API.
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 6
    metric: schedbus_backlog
    keysPerReplica: 100

# Karmada's Estimator, on the Service karmada-scheduler-estimator-<clusterName>.
karmada:
  enabled: false
  tlsSecret: ""  # Keys tls.crt and tls.key, and ca.crt for the clients' certificates.
  plaintext: false
  descheduler: true  # Lets the cache read Deployments and ReplicaSets.

pods:
  annotations: {}
  labels: {}
  # Any of these five can also stand under watcher, cache, reconciler, trial.nats or trial.redis.
  # There it replaces this one, even if it is empty.
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  topologySpreadConstraints: []  # Without any, a service spreads over nodes and zones if it can.
  # Where the platform assigns the ids, as OpenShift does, set these three to null.
  securityContext:
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532

networkPolicy:
  enabled: true
  # Who may connect: lists of NetworkPolicy peers. An empty list admits nobody.
  metricsFrom:
    - namespaceSelector: {}
  karmadaFrom:
    - podSelector: {}
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: karmada-system}}
  trialNatsFrom: []
  # Where services may connect: lists of egress rules. Add `to` to narrow them.
  toDns:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    # A policy sees the port of the pod, not of its Service, and OpenShift's DNS pods use this one.
    - ports: [{port: 5353, protocol: UDP}, {port: 5353, protocol: TCP}]
  toApiServer:
    - ports: [{port: 443}, {port: 6443}, {port: 8443}]
  toNats:
    - ports: [{port: 4222}]
  toRedis:
    - ports: [{port: 6379}, {port: 26379}]

monitoring:
  serviceMonitor: false
  prometheusRule: false
  dashboard: false  # A ConfigMap for Grafana's sidecar.
  labels: {}  # For all three, such as the one that your Prometheus selects by.

# One NATS and one Redis, with generated passwords, no TLS and no lasting storage.
trial:
  # Passwords of your own, of letters, digits and -_.~ alone. Keys: watcher-password, and likewise
  # for cache, reconciler, observer, reader, admin and redis.
  existingSecret: ""
  nats:
    image: nats:2.11.9-alpine
    resources:
      requests: {cpu: 100m, memory: 256Mi}
      limits: {memory: 1Gi}
  redis:
    image: redis:7.4.10-alpine
    resources:
      requests: {cpu: 100m, memory: 128Mi}
      limits: {memory: 1Gi}
