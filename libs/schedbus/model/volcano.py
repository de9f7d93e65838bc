"""Volcano's PodGroup, and how a pod names its group."""

from msgspec import field

from schedbus.model.meta import Fields, Object
from schedbus.model.pod import Pod
from schedbus.model.quantity import ResourceList

GROUP_ANNOTATION = "scheduling.k8s.io/group-name"
GENERATED_PREFIX = "podgroup-"


class NetworkTopology(Fields):
    mode: str = ""
    highest_tier_allowed: int | None = None


class PodGroupSpec(Fields):
    min_member: int | None = None
    min_resources: ResourceList = {}
    queue: str = ""
    priority_class_name: str = ""
    network_topology: NetworkTopology | None = None


class PodGroupStatus(Fields):
    phase: str = ""


class PodGroup(Object):
    spec: PodGroupSpec = field(default_factory=PodGroupSpec)
    status: PodGroupStatus = field(default_factory=PodGroupStatus)


def generated_group(pod: Pod) -> str:
    """The name of the group that a pod gets when its author chose none."""
    return GENERATED_PREFIX + (pod.metadata.controller or pod.metadata).uid
