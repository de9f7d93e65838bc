"""Pods, nodes, and the kinds that our controllers read."""

from schedbus.kinds import controllers, pods
from schedbus.kinds.kind import BY_NAMESPACE, NAMED_AFTER_NODE, Kind
from schedbus.model import koordinator, resources
from schedbus.model.kruise import BroadcastJob
from schedbus.model.meta import ObjectMeta
from schedbus.model.node import Node
from schedbus.model.pod import Pod
from schedbus.model.quota import ResourceQuota
from schedbus.model.topology import NodeResourceTopology
from schedbus.model.volcano import GROUP_ANNOTATION, PodGroup
from schedbus.model.workloads import ReplicaSet, StatefulSet

_VOLCANO = ("volcano.sh/*", "scheduling.volcano.sh/*")


def _trim_node(node: Node) -> None:
    true = (each for each in node.status.conditions if each.status == "True")
    node.status.conditions = tuple(sorted(true, key=lambda each: each.type))


def _node_essentials(node: Node, stub: Node) -> None:
    stub.spec, stub.status = node.spec, node.status


def _trim_group(group: PodGroup) -> None:
    """Volcano leaves `Unschedulable` true after the group has started."""
    status = group.status
    waits = status.phase not in ("Running", "Completed")
    status.conditions = tuple(
        each
        for each in status.conditions
        if waits and (each.type, each.status) == ("Unschedulable", "True")
    )


def _trim_job(job: BroadcastJob) -> None:
    template = job.spec.template
    template.metadata = ObjectMeta(labels=template.metadata.labels)
    template.spec.volumes = ()


POD = Kind(
    "pod",
    resources.PODS,
    Pod,
    annotations=(GROUP_ANNOTATION, *_VOLCANO, "scheduling.koordinator.sh/resource-status"),
    trim=pods.trim,
    views=pods.views,
    essentials=pods.essentials,
    indexes=pods.INDEXES,
)
NODE = Kind(
    "node",
    resources.NODES,
    Node,
    annotations=(
        "node.koordinator.sh/colocation-strategy",
        "node.koordinator.sh/cpu-normalization-ratio",
        "node.koordinator.sh/originExtendedAllocatable",
        "node.koordinator.sh/reservation",
        "node.koordinator.sh/thirdPartyAllocations",
        koordinator.WRITTEN_ANNOTATION,
    ),
    trim=_trim_node,
    essentials=_node_essentials,
    indexes=(NAMED_AFTER_NODE,),
)
NRT = Kind(
    "nrt",
    resources.NRTS,
    NodeResourceTopology,
    annotations=("topology.node.k8s.io/fingerprint", "schedbus.io/*"),
    indexes=(NAMED_AFTER_NODE,),
)
PODGROUP = Kind(
    "podgroup", resources.PODGROUPS, PodGroup, (*_VOLCANO, "schedbus.io/*"), trim=_trim_group
)
REPLICASET = Kind(
    "replicaset",
    resources.REPLICASETS,
    ReplicaSet,
    annotations=(*_VOLCANO, "deployment.kubernetes.io/revision"),
    trim=controllers.trim_replicaset,
    indexes=controllers.INDEXES,
)
STATEFULSET = Kind(
    "statefulset",
    resources.STATEFULSETS,
    StatefulSet,
    _VOLCANO,
    trim=controllers.trim_statefulset,
    indexes=controllers.INDEXES,
)
BROADCASTJOB = Kind("broadcastjob", resources.BROADCASTJOBS, BroadcastJob, trim=_trim_job)
NODEMETRIC = Kind("nodemetric", resources.NODEMETRICS, koordinator.NodeMetric)
RESOURCEQUOTA = Kind(
    "resourcequota", resources.RESOURCEQUOTAS, ResourceQuota, indexes=(BY_NAMESPACE,)
)
COLOCATION = Kind(
    "colocation",
    resources.CONFIGMAPS,
    koordinator.ColocationConfigMap,
    namespace=koordinator.CONFIG_NAMESPACE,
    field_selector=f"metadata.name={koordinator.CONFIG_NAME}",
)
