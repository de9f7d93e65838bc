# Written by `python -m tests.snapshots.refresh`, from the kinds and the rules.
kinds:
  pod:
    apiGroups: ['']
    resources: [pods]
  node:
    apiGroups: ['']
    resources: [nodes]
  nrt:
    apiGroups: [topology.node.k8s.io]
    resources: [noderesourcetopologies]
  podgroup:
    apiGroups: [scheduling.volcano.sh]
    resources: [podgroups]
  replicaset:
    apiGroups: [apps]
    resources: [replicasets]
  statefulset:
    apiGroups: [apps]
    resources: [statefulsets]
  broadcastjob:
    apiGroups: [apps.kruise.io]
    resources: [broadcastjobs]
  nodemetric:
    apiGroups: [slo.koordinator.sh]
    resources: [nodemetrics]
  resourcequota:
    apiGroups: ['']
    resources: [resourcequotas]
  colocation:
    apiGroups: ['']
    resources: [configmaps]
    namespace: koordinator-system
    resourceNames: [slo-controller-config]
  namespace:
    apiGroups: ['']
    resources: [namespaces]
  limitrange:
    apiGroups: ['']
    resources: [limitranges]
  priorityclass:
    apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
  runtimeclass:
    apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
  pdb:
    apiGroups: [policy]
    resources: [poddisruptionbudgets]
  pvc:
    apiGroups: ['']
    resources: [persistentvolumeclaims]
  pv:
    apiGroups: ['']
    resources: [persistentvolumes]
  storageclass:
    apiGroups: [storage.k8s.io]
    resources: [storageclasses]
  csidriver:
    apiGroups: [storage.k8s.io]
    resources: [csidrivers]
  csinode:
    apiGroups: [storage.k8s.io]
    resources: [csinodes]
  csistoragecapacity:
    apiGroups: [storage.k8s.io]
    resources: [csistoragecapacities]
  volumeattachment:
    apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
  pendingpod:
    apiGroups: ['']
    resources: [pods]
  job:
    apiGroups: [batch]
    resources: [jobs]
  resourceslice:
    apiGroups: [resource.k8s.io]
    resources: [resourceslices]
  resourceclaim:
    apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
  resourceclaimtemplate:
    apiGroups: [resource.k8s.io]
    resources: [resourceclaimtemplates]
  deviceclass:
    apiGroups: [resource.k8s.io]
    resources: [deviceclasses]
  devicetaintrule:
    apiGroups: [resource.k8s.io]
    resources: [devicetaintrules]
  volcanoqueue:
    apiGroups: [scheduling.volcano.sh]
    resources: [queues]
  volcanoconfig:
    apiGroups: ['']
    resources: [configmaps]
    namespace: volcano-system
    resourceNames: [volcano-scheduler-configmap]
  clusterqueue:
    apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues]
  localqueue:
    apiGroups: [kueue.x-k8s.io]
    resources: [localqueues]
  cohort:
    apiGroups: [kueue.x-k8s.io]
    resources: [cohorts]
  resourceflavor:
    apiGroups: [kueue.x-k8s.io]
    resources: [resourceflavors]
  kueueworkload:
    apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
  reservation:
    apiGroups: [coordination.k8s.io]
    resources: [leases]
estimates: [pod, node, pendingpod, reservation, replicaset, statefulset, job, limitrange, namespace, priorityclass,
  pdb, runtimeclass, resourcequota, pvc, pv, storageclass, localqueue, clusterqueue, cohort, resourceflavor,
  kueueworkload, podgroup, volcanoqueue, deviceclass, nrt, csidriver, csinode, volumeattachment, csistoragecapacity,
  resourceslice, resourceclaim, resourceclaimtemplate, devicetaintrule]
