"""The scheduling facts of a pod."""

from msgspec import field

from schedbus.model.meta import (
    Condition,
    Fields,
    LabelSelector,
    Object,
    ObjectMeta,
    Requirement,
    object_key,
)
from schedbus.model.quantity import Quantity, ResourceList
from schedbus.model.volumes import Volume

PREEMPT = "PreemptLowerPriority"


class Resources(Fields):
    requests: ResourceList = {}
    limits: ResourceList = {}


class Port(Fields):
    container_port: int = 0
    host_port: int = 0
    host_ip: str = field(default="", name="hostIP")
    protocol: str = ""


class Container(Fields):
    name: str = ""
    resources: Resources = field(default_factory=Resources)
    ports: tuple[Port, ...] = ()
    restart_policy: str = ""

    @property
    def is_sidecar(self) -> bool:
        """Whether this init container keeps running beside the others."""
        return self.restart_policy == "Always"


class Toleration(Fields):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    toleration_seconds: int | None = None


class NodeSelectorTerm(Fields):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


class NodeSelector(Fields):
    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()


_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class NodeAffinity(Fields):
    required: NodeSelector | None = field(default=None, name=_REQUIRED)


class PodAffinityTerm(Fields):
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None
    topology_key: str = ""
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


class PodAffinity(Fields):
    required: tuple[PodAffinityTerm, ...] = field(default=(), name=_REQUIRED)


class Affinity(Fields):
    node_affinity: NodeAffinity | None = None
    pod_affinity: PodAffinity | None = None
    pod_anti_affinity: PodAffinity | None = None


class SpreadConstraint(Fields):
    max_skew: int = 0
    topology_key: str = ""
    when_unsatisfiable: str = ""
    label_selector: LabelSelector | None = None
    min_domains: int | None = None
    node_affinity_policy: str = ""
    node_taints_policy: str = ""
    match_label_keys: tuple[str, ...] = ()


class PodResourceClaim(Fields):
    name: str = ""
    resource_claim_name: str = ""
    resource_claim_template_name: str = ""


class PodSpec(Fields):
    node_name: str = ""
    scheduler_name: str = ""
    priority: int | None = None
    priority_class_name: str = ""
    restart_policy: str = ""
    active_deadline_seconds: int | None = None
    host_network: bool = False
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Resources | None = None
    overhead: ResourceList = {}
    node_selector: dict[str, str] = {}
    affinity: Affinity | None = None
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    runtime_class_name: str = ""
    preemption_policy: str = ""
    """On the bus, only if it is not the default."""
    volumes: tuple[Volume, ...] = ()
    """On the bus, only claims and disks."""
    resource_claims: tuple[PodResourceClaim, ...] = ()

    @property
    def running_containers(self) -> tuple[Container, ...]:
        """The sidecars and the app containers, in the order in which they start."""
        return (*(each for each in self.init_containers if each.is_sidecar), *self.containers)

    @property
    def node_affinity(self) -> tuple[NodeSelectorTerm, ...] | None:
        """The required terms. None allows every node, and no terms allow none."""
        rule = self.affinity.node_affinity if self.affinity else None
        return rule.required.node_selector_terms if rule and rule.required else None

    @property
    def pod_affinity(self) -> tuple[PodAffinityTerm, ...]:
        rule = self.affinity.pod_affinity if self.affinity else None
        return rule.required if rule else ()

    @property
    def anti_affinity(self) -> tuple[PodAffinityTerm, ...]:
        rule = self.affinity.pod_anti_affinity if self.affinity else None
        return rule.required if rule else ()


class ContainerStatus(Fields):
    name: str = ""
    restart_count: int = 0
    resources: Resources | None = None
    allocated_resources: ResourceList = {}


class ClaimedAmount(Fields):
    name: str = ""
    quantity: Quantity = 0
    per_pod: Quantity = 0
    per_container: Quantity = 0


class ClaimedNodeResources(Fields):
    """What one of a pod's device claims takes of its node's own cpu, memory or hugepages."""

    containers: tuple[str, ...] = ()
    mapping: tuple[ClaimedAmount, ...] = ()
    overhead: tuple[ClaimedAmount, ...] = ()


class PodStatus(Fields):
    phase: str = ""
    qos_class: str = ""
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    nominated_node_name: str = ""
    """On the bus, only while the pod has no node."""
    resources: Resources | None = None
    allocated_resources: ResourceList = {}
    """These two are on the bus only while pod-level requests are being resized."""
    resource_claim_statuses: tuple[PodResourceClaim, ...] = ()
    """The claims that have been made from its templates."""
    node_allocatable_resource_claim_statuses: tuple[ClaimedNodeResources, ...] = ()


class Pod(Object):
    spec: PodSpec = field(default_factory=PodSpec)
    status: PodStatus = field(default_factory=PodStatus)

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def claim_keys(self) -> list[str]:
        meta, claims = self.metadata, (each for each in self.spec.volumes if each.is_claim)
        return [object_key(meta.namespace, each.claim_name(meta.name)) for each in claims]

    def condition(self, name: str) -> Condition | None:
        for condition in self.status.conditions:
            if condition.type == name:
                return condition
        return None


class PodTemplate(Fields):
    metadata: ObjectMeta = field(default_factory=ObjectMeta)
    spec: PodSpec = field(default_factory=PodSpec)
