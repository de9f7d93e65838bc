"""Volcano's PodGroup and Queue, and how a pod names them."""

from msgspec import field

from schedbus.model.meta import Fields, Object, ObjectMeta, object_key
from schedbus.model.pod import Pod
from schedbus.model.quantity import ResourceList

GROUP_ANNOTATION = "scheduling.k8s.io/group-name"
QUEUE = "scheduling.volcano.sh/queue-name"
MIN_MEMBER = "scheduling.volcano.sh/group-min-member"
"""Annotations: the first of a pod, the second of its owner."""
JOB_LABEL = "volcano.sh/job-name"
QUEUE_LABEL = "volcano.sh/queue-name"
ROLE_KEY = "volcano.sh/task-spec"
"""An annotation, or else a label."""
GENERATED_PREFIX = "podgroup-"
DEFAULT_QUEUE = "default"
ROOT_QUEUE = "root"


class NetworkTopology(Fields):
    mode: str = ""
    highest_tier_allowed: int | None = None


class PodGroupSpec(Fields):
    min_member: int | None = None
    min_resources: ResourceList = {}
    queue: str = ""
    priority_class_name: str = ""
    network_topology: NetworkTopology | None = None
    min_task_member: dict[str, int] = {}


class GroupCondition(Fields):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""


class PodGroupStatus(Fields):
    phase: str = ""
    conditions: tuple[GroupCondition, ...] = ()
    """On the bus, only `Unschedulable`, and only while the group waits."""


class PodGroup(Object):
    spec: PodGroupSpec = field(default_factory=PodGroupSpec)
    status: PodGroupStatus = field(default_factory=PodGroupStatus)

    @property
    def queue(self) -> str:
        return self.spec.queue or DEFAULT_QUEUE

    @property
    def is_enqueued(self) -> bool:
        return self.status.phase not in ("", "Pending")


class Guarantee(Fields):
    resource: ResourceList = {}


class QueueSpec(Fields):
    weight: int = 1
    capability: ResourceList = {}
    deserved: ResourceList = {}
    guarantee: Guarantee = field(default_factory=Guarantee)
    parent: str = ""


class QueueState(Fields):
    state: str = ""


class Queue(Object):
    spec: QueueSpec = field(default_factory=QueueSpec)
    status: QueueState = field(default_factory=QueueState)


def group_key(meta: ObjectMeta) -> str:
    """The key of the group that a pod names. Empty if it names none."""
    name = meta.annotations.get(GROUP_ANNOTATION)
    return object_key(meta.namespace, name) if name else ""


def role_of(meta: ObjectMeta) -> str:
    return meta.annotations.get(ROLE_KEY) or meta.labels.get(ROLE_KEY, "")


def generated_group(pod: Pod) -> str:
    """The name of the group that a pod gets when its author chose none."""
    return GENERATED_PREFIX + (pod.metadata.controller or pod.metadata).uid
