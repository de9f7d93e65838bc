# For development: schedbus on a throw-away Kubernetes control plane with sample workloads.
#
#   docker compose up
#   kubectl --kubeconfig deploy/compose/kubeconfig get podgroups
#
# To use a cluster of your own instead, see deploy/compose/own-cluster.yml.
name: schedbus

x-image: &image
  build:
    context: .
    target: development
    args: {EXTRAS: "karmada,reload"}
  init: true
  volumes:
    - &libs ./libs:/src/libs:ro
    - &services ./services:/src/services:ro
    - &tools ./tools:/src/tools:ro
    - credentials:/run/sandbox:ro

x-sources: &sources
  # The mounted sources come before the copy in the image.
  PYTHONPATH: /src/libs:/src/services/watcher:/src/services/cache:/src/services/reconciler:/src/tools

x-settings: &settings
  <<: *sources
  SCHEDBUS_NATS_URL: nats://nats:4222
  SCHEDBUS_REDIS_URL: redis://redis:6379
  SCHEDBUS_KUBECONFIG: /run/sandbox/kubeconfig
  SCHEDBUS_HTTP: 0.0.0.0:8080
  SCHEDBUS_HISTORY: 1h

x-timing: &timing {interval: 3s, timeout: 5s, retries: 5, start_period: 3m}

x-ready: &ready
  <<: *timing
  test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8080/readyz')"]

# No published port and no container name, so that each can be scaled.
x-service: &service
  <<: *image
  entrypoint: [watchfiles, --filter, python, --verbosity, warning]
  environment: *settings
  expose: ["8080"]
  healthcheck: *ready
  depends_on:
    nats: {condition: service_healthy}
    redis: {condition: service_healthy}
    sandbox: {condition: service_healthy}

# These images hold no program that could run a health check. `sandbox` vouches for the API server.
x-kubernetes: &kubernetes
  volumes: [credentials:/run/sandbox:ro]

services:
  watcher:
    <<: *service
    command: [schedbus watcher, /src]

  cache:
    <<: *service
    command: [schedbus cache, /src]

  reconciler:
    <<: *service
    command: [schedbus reconciler, /src]
    environment:
      <<: *settings
      SCHEDBUS_CONTROLLERS: podgroup,batchresource,broadcastjob

  nats:
    image: nats:2.11.9-alpine
    command: [nats-server, --addr, 0.0.0.0, --port, "4222", --http_port, "8222", --jetstream, --store_dir, /var/lib/nats]
    expose: ["4222", "8222"]
    ports: ["127.0.0.1:4222:4222"]
    healthcheck:
      <<: *timing
      test: [CMD, wget, -q, -O, "-", "http://127.0.0.1:8222/healthz"]

  redis:
    image: redis:7.4.10-alpine
    command: [redis-server, --bind, 0.0.0.0, --port, "6379", --protected-mode, "no", --save, ""]
    expose: ["6379"]
    ports: ["127.0.0.1:6379:6379"]
    healthcheck:
      <<: *timing
      test: [CMD, redis-cli, -p, "6379", ping]

  # Writes certificates and kubeconfigs, and ends. It is root so that it can give you yours.
  credentials:
    <<: *image
    user: "0:0"
    entrypoint: [python, -m, schedbus_sandbox.compose, credentials]
    command:
      - --folder=/run/sandbox
      - --server=https://kube-apiserver:6443
      - --host-kubeconfig=/run/host/kubeconfig
      - --host-server=https://127.0.0.1:6443
    environment: *sources
    volumes: [*libs, *services, *tools, credentials:/run/sandbox, ./deploy/compose:/run/host]

  etcd:
    image: registry.k8s.io/etcd:3.6.5-0
    entrypoint: [etcd]
    command:
      - --data-dir=/var/lib/etcd
      - --listen-client-urls=http://0.0.0.0:2379
      - --advertise-client-urls=http://etcd:2379
      - --listen-peer-urls=http://127.0.0.1:2380
      - --unsafe-no-fsync
    expose: ["2379", "2380"]
    healthcheck:
      <<: *timing
      test: [CMD, etcdctl, --endpoints=http://127.0.0.1:2379, endpoint, health]

  kube-apiserver:
    <<: *kubernetes
    image: registry.k8s.io/kube-apiserver:v1.34.3
    entrypoint: [kube-apiserver]
    command:
      - --etcd-servers=http://etcd:2379
      - --bind-address=0.0.0.0
      - --secure-port=6443
      - --advertise-address=127.0.0.1
      - --endpoint-reconciler-type=none
      - --service-cluster-ip-range=10.96.0.0/16
      - --tls-cert-file=/run/sandbox/kube-apiserver.crt
      - --tls-private-key-file=/run/sandbox/kube-apiserver.key
      - --authorization-mode=RBAC
      - --token-auth-file=/run/sandbox/tokens.csv
      - --service-account-issuer=https://kubernetes.default.svc
      - --service-account-key-file=/run/sandbox/service-accounts.crt
      - --service-account-signing-key-file=/run/sandbox/service-accounts.key
      - --disable-admission-plugins=ServiceAccount,TaintNodesByCondition
      - --shutdown-watch-termination-grace-period=1s
    expose: ["6443"]
    ports: ["127.0.0.1:6443:6443"]
    depends_on:
      credentials: {condition: service_completed_successfully}
      etcd: {condition: service_healthy}

  # Installs the CRDs and the sample workloads, and then plays the node agents.
  sandbox:
    <<: *image
    entrypoint: [python, -m, schedbus_sandbox.compose, agents]
    environment: *settings
    expose: ["8080"]
    healthcheck: *ready
    depends_on:
      kube-apiserver: {condition: service_started}

  kube-scheduler:
    <<: *kubernetes
    image: registry.k8s.io/kube-scheduler:v1.34.3
    entrypoint: [kube-scheduler]
    command: [--config=/run/sandbox/scheduler.json, --secure-port=0]
    depends_on:
      sandbox: {condition: service_healthy}

  kube-controller-manager:
    <<: *kubernetes
    image: registry.k8s.io/kube-controller-manager:v1.34.3
    entrypoint: [kube-controller-manager]
    command:
      - --kubeconfig=/run/sandbox/kubeconfig
      - --controllers=deployment,garbagecollector,job,namespace,replicaset,resourcequota,statefulset
      - --leader-elect=false
      - --secure-port=0
    depends_on:
      sandbox: {condition: service_healthy}

volumes:
  credentials:
