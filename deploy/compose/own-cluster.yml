# Points docker-compose.yml at a cluster of your own:
#
#   export SCHEDBUS_KUBECONFIG_TEXT="$(kubectl config view --minify --flatten)"
#   docker compose -f docker-compose.yml -f deploy/compose/own-cluster.yml up
#
# The controllers only report what they would write, unless SCHEDBUS_CONTROLLERS names some.

# Containers of its own, since NATS and Redis refuse a second cluster under the same name.
name: schedbus-own

x-kubeconfig: &kubeconfig
  configs: [{source: kubeconfig, target: /run/own/kubeconfig}]
  environment: &settings
    SCHEDBUS_KUBECONFIG: /run/own/kubeconfig

services:
  watcher:
    <<: *kubeconfig
    depends_on: !override
      nats: {condition: service_healthy}

  cache:
    <<: *kubeconfig
    depends_on: !override
      nats: {condition: service_healthy}
      redis: {condition: service_healthy}

  reconciler:
    <<: *kubeconfig
    command: ["schedbus reconciler ${SCHEDBUS_CONTROLLERS:+--no-dry-run}", /src]
    environment:
      <<: *settings
      SCHEDBUS_CONTROLLERS: ${SCHEDBUS_CONTROLLERS:-podgroup,batchresource}
      SCHEDBUS_DRY_RUN: "true"
    depends_on: !override
      nats: {condition: service_healthy}
      redis: {condition: service_healthy}

  credentials: &left-out {profiles: [sandbox]}
  etcd: *left-out
  kube-apiserver: *left-out
  kube-controller-manager: *left-out
  kube-scheduler: *left-out
  sandbox: *left-out

configs:
  # Text, not a mounted file: the services' user could not read yours.
  kubeconfig:
    content: ${SCHEDBUS_KUBECONFIG_TEXT:?set it to the output of kubectl config view --minify --flatten}
