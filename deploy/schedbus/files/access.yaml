# What each controller needs of the API server. templates/rbac.yaml picks from this and kinds.yaml.
# A rule with a `namespace` goes into a Role there, and any other into a ClusterRole.

# Binds --cluster-name to this cluster.
identity: {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}

controllers:
  podgroup:
    kinds: [pod, podgroup, replicaset, statefulset]
    rules:
      - {apiGroups: [scheduling.volcano.sh], resources: [podgroups], verbs: [get, create, patch, delete]}
      - {apiGroups: [""], resources: [pods], verbs: [get, patch]}
      - {apiGroups: [apps], resources: [replicasets, statefulsets, daemonsets], verbs: [get]}
      - {apiGroups: [batch], resources: [jobs], verbs: [get]}
    finalizers:
      - {apiGroups: [""], resources: [pods/finalizers], verbs: [update]}
      - apiGroups: [apps]
        resources: [replicasets/finalizers, statefulsets/finalizers, daemonsets/finalizers]
        verbs: [update]
      - {apiGroups: [batch], resources: [jobs/finalizers], verbs: [update]}
  batchresource:
    kinds: [pod, node, nrt, nodemetric, colocation]
    rules:
      - {apiGroups: [""], resources: [nodes], verbs: [get]}
      - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
      - {apiGroups: [topology.node.k8s.io], resources: [noderesourcetopologies], verbs: [get, patch]}
      - {apiGroups: [slo.koordinator.sh], resources: [nodemetrics], verbs: [get]}
      - namespace: koordinator-system
        apiGroups: [""]
        resources: [configmaps]
        resourceNames: [slo-controller-config]
        verbs: [get]
  broadcastjob:
    kinds: [pod, node, broadcastjob]
    rules:
      - {apiGroups: [apps.kruise.io], resources: [broadcastjobs], verbs: [get, delete]}
      - {apiGroups: [apps.kruise.io], resources: [broadcastjobs/status], verbs: [patch]}
      - {apiGroups: [""], resources: [pods], verbs: [get, list, create, delete]}
      - {apiGroups: [""], resources: [nodes], verbs: [get]}
      - {apiGroups: [""], resources: [events], verbs: [create]}
    finalizers:
      - {apiGroups: [apps.kruise.io], resources: [broadcastjobs/finalizers], verbs: [update]}

# The cache, for Karmada's descheduler.
descheduler:
  - {apiGroups: [apps], resources: [deployments], verbs: [get]}
  - {apiGroups: [apps], resources: [replicasets], verbs: [list]}
