"""The question "how many more fit?" and its answer."""

from datetime import datetime

from msgspec import field

from schedbus.model import kueue
from schedbus.model.devices import DeviceObjects
from schedbus.model.events import Message
from schedbus.model.pod import PodTemplate
from schedbus.model.quantity import Amounts
from schedbus.model.queues import QueueLimit
from schedbus.model.storage import Storage

MAX_REPLICAS = 2**31 - 1
"""Counts stop here, as Kubernetes' own do."""
MAX_PAGE = 1000

VOLUMES = "volumes"
DRA_CLAIMS = "DRA claims"
"""These two are in the `ignored` of a query that carries them. Only an old cache echoes them."""


class Gang(Message, kw_only=True):
    """The components with one `name` start together, once they have `minimum` pods in all."""

    name: str = ""
    minimum: int


class ExclusiveGroups(Message, kw_only=True):
    """The components that have equal ones divide their pods evenly among `count` groups.

    Each group stays within one domain of the topology, and no two of them share a domain.
    """

    name: str = ""
    topology_key: str
    count: int = 1


class AdmissionRefusal(Message, kw_only=True):
    """Why the API server would not create a pod."""

    pods: str
    """The component's name."""
    kind: str
    name: str
    """Of the object that refuses it, such as a LimitRange. Empty if there is none."""
    reason: str


class Component(Message, kw_only=True, omit_defaults=True):
    """Pods of one shape. Limits fill the template's missing requests."""

    name: str = ""
    namespace: str = "default"
    template: PodTemplate = field(default_factory=PodTemplate)
    replicas: int | None = None
    """How many are wanted. In a set, how many one set has: 1 unless given."""
    one_per_node: bool = False
    """No node gets a second one, as with a DaemonSet."""
    node_features: tuple[str, ...] = ()
    """What a node must have in `status.declaredFeatures`, where nodes declare any."""
    admitted: bool | None = None
    """The template is a pod as the API server returned it, so admission is not applied again.

    If this is left out, a stated `priority`, or an `overhead` with no class, is the sign of one.
    """
    refusal: AdmissionRefusal | None = None
    """The asker knows from a dry run that the API server would not create these pods."""
    owner_uid: str = ""
    """With `one_per_node`: a node that has a pod of this controller gets none."""
    minimum: int | None = None
    """The fewest of these pods with which the workload can start. All of them unless given."""
    gang: Gang | None = None
    exclusive: ExclusiveGroups | None = None
    storage: Storage | None = None
    devices: DeviceObjects | None = None

    @property
    def has_volumes(self) -> bool:
        return bool(self.template.spec.volumes or self.storage)

    @property
    def beyond_old_caches(self) -> set[str]:
        """What it carries that a cache of release 0.1.0 passes over."""
        carried = {VOLUMES: self.has_volumes, DRA_CLAIMS: self.template.spec.resource_claims}
        queue = self.template.metadata.labels.get(kueue.QUEUE_LABEL, "")
        return {name for name, has in (carried | {kueue.quota_of(queue): queue}).items() if has}


class EstimateQuery(Message, kw_only=True, omit_defaults=True):
    components: tuple[Component, ...]
    """Exactly one, unless `together`."""
    together: bool = False
    """Count whole sets of the components, placed in order and first-fit."""
    wanted_sets: int | None = None
    """With `together`, how many sets must have room for the answer to say `fits`: else one."""
    selector: str = ""
    """Narrows the nodes, in the syntax of `kubectl get -l`."""
    assumed: tuple[tuple[Component, ...], ...] = ()
    """Workloads that are on their way: each is placed first, as one set, and charged to quotas."""
    partial: bool = False
    """The templates give only requests, node selection, tolerations and a priority class.

    That is all Karmada sends. Rules that need labels, limits or containers are then left out.
    """
    ignored: tuple[str, ...] = ()
    """What the manifest has and a trimmed template cannot carry, such as its gates. Echoed."""
    limit: int = 250
    """How many nodes to list, at most MAX_PAGE. Counts always cover the whole cluster."""
    after: str = ""
    """List the nodes whose names follow this one."""
    allow_stale: bool = False
    grow: str = ""
    """The name of a node. The answer says how many more like it the workload needs."""


class QuotaLimit(Message, kw_only=True):
    """The tightest line of the quotas that apply."""

    name: str
    """`namespace/name` of the ResourceQuota."""
    resource: str
    replicas: int
    reason: str


class Victim(Message, kw_only=True):
    namespace: str
    name: str
    node: str
    priority: int
    created: datetime | None
    budget: str = ""
    """The PodDisruptionBudget that its eviction would break. That does not prevent it."""


class Preemption(Message, kw_only=True):
    exact: bool
    """Whether the scheduler would reach `withPreemption`."""
    victims: list[Victim]
    """Who would likely be evicted for the first pods that are wanted and do not fit: up to 8."""


class NodeReason(Message, kw_only=True):
    """Why some nodes take no pod, or no more than they do."""

    rule: str
    code: str
    """Stable, unlike `message`."""
    message: str
    """The phrase that `excluded` or `limitedBy` has."""
    nodes: int
    excluded: bool
    """These nodes take no pod at all."""
    curable: bool
    """Whether evicting pods could lift it."""
    resource: str = ""
    """What runs short, if anything does. The amounts are in its units."""
    requested: int = 0
    """What one pod asks for."""
    free: int = 0
    """What these nodes have left, added up."""
    most_free: int = 0
    """What the roomiest of them has left."""


class Shortfall(Message, kw_only=True):
    """What keeps a workload from starting."""

    needed: int
    """The pods that it needs to start."""
    pods: int
    """Those of them that the nodes have no room for, or a quota or queue does not admit."""
    components: dict[str, int]
    """The same, by component."""
    request: Amounts
    """What the pods that are left out ask for, added up."""


class Growth(Message, kw_only=True):
    """What goes with `nodesNeeded`."""

    node: str
    exact: bool
    """That many are sure to be enough, and one fewer is sure not to be."""
    reason: str = ""
    """Why no number would do."""


class Estimate(Message, kw_only=True):
    replicas: int
    """How many more pods fit, or with `together` how many whole sets."""
    exact: bool
    """False if the count is that of one valid placement, and the scheduler's may differ."""
    inexact: list[str] = []
    """Why it is not exact."""
    wanted: int | None = None
    fits: bool | None = None
    """The workload can start: its gang's minimum if it has one, else all that it wants, else one
    pod or set. None from a cache of release 0.1.0."""
    sure: bool = False
    """It fits whatever the scheduler chooses. That can hold even if the count is not exact."""
    minimum: int | None = None
    """The pods that it needs to start, if that may be fewer than it wants."""
    shortfall: Shortfall | None = None
    request: Amounts
    """The effective request of one pod, or of one whole set."""
    nodes: dict[str, int]
    """New pods by node, in name order, before any quota. One page: see `next`."""
    node_limits: dict[str, str] = {}
    """For each of `nodes`, what keeps it from taking more."""
    limited_by: dict[str, int]
    """Of all the nodes that take pods, how many each resource or rule limits."""
    excluded: dict[str, int]
    """Of all the nodes that take none, how many for each reason."""
    reasons: list[NodeReason] = []
    """The same two as data, the commonest first."""
    fit_on_nodes: int = 0
    """The count before quotas and queues."""
    quota: QuotaLimit | None = None
    queue: QueueLimit | None = None
    refusal: AdmissionRefusal | None = None
    """If there is one, `replicas` is 0."""
    with_preemption: int | None = None
    """The count if pods of lower priority gave way."""
    preemption: Preemption | None = None
    """None if these pods can preempt no other."""
    nodes_needed: int | None = None
    """With `grow`, the fewest more such nodes with which it fits. Null if no number helps."""
    growth: Growth | None = None
    ignored: list[str]
    """What may apply, and is not modelled."""
    warnings: list[str] = []
    """Why pods that the scheduler does place may still not run."""
    next: str | None = None
    """The `after` that lists more nodes, if there are more."""
    cluster: str = ""
    as_of: datetime | None
    stale: bool
