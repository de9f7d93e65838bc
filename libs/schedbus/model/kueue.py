"""Kueue's queues, flavors and workloads, in `v1beta2` and `v1beta1`."""

from msgspec import field

from schedbus.model.meta import Condition, Fields, LabelSelector, Object
from schedbus.model.node import Taint
from schedbus.model.pending_pod import ReportedCondition
from schedbus.model.pod import PodTemplate, Toleration
from schedbus.model.quantity import Quantity, ResourceList

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
CLUSTER_QUEUE_LABEL = "kueue.x-k8s.io/cluster-queue-name"
"""On the pods of an admitted workload."""
PRIORITY_LABEL = "kueue.x-k8s.io/priority-class"
DEFAULT_QUEUE = "default"
"""A LocalQueue with this name takes the jobs that name none."""


def quota_of(local_queue: str) -> str:
    """As `ignored` names it."""
    return f"the quota of Kueue's queue {local_queue[:63]}"


class ResourceQuotaLine(Fields):
    name: str = ""
    nominal_quota: Quantity = "0"
    borrowing_limit: Quantity | None = None
    lending_limit: Quantity | None = None


class FlavorQuotas(Fields):
    name: str = ""
    resources: tuple[ResourceQuotaLine, ...] = ()


class ResourceGroup(Fields):
    covered_resources: tuple[str, ...] = ()
    flavors: tuple[FlavorQuotas, ...] = ()


class FlavorFungibility(Fields):
    when_can_borrow: str = ""


class QueuePreemption(Fields):
    reclaim_within_cohort: str = ""
    within_cluster_queue: str = ""


class CheckRule(Fields):
    name: str = ""


class ChecksStrategy(Fields):
    admission_checks: tuple[CheckRule, ...] = ()


class ClusterQueueSpec(Fields):
    resource_groups: tuple[ResourceGroup, ...] = ()
    cohort_name: str = ""
    cohort: str = ""
    """What `v1beta1` calls `cohortName`."""
    namespace_selector: LabelSelector | None = None
    stop_policy: str = ""
    queueing_strategy: str = ""
    flavor_fungibility: FlavorFungibility = field(default_factory=FlavorFungibility)
    preemption: QueuePreemption = field(default_factory=QueuePreemption)
    admission_checks: tuple[str, ...] = ()
    admission_checks_strategy: ChecksStrategy = field(default_factory=ChecksStrategy)


class ReservedAmount(Fields):
    name: str = ""
    total: Quantity = "0"


class FlavorUsage(Fields):
    name: str = ""
    resources: tuple[ReservedAmount, ...] = ()


class ClusterQueueStatus(Fields):
    flavors_reservation: tuple[FlavorUsage, ...] = ()
    conditions: tuple[Condition, ...] = ()


class ClusterQueue(Object):
    spec: ClusterQueueSpec = field(default_factory=ClusterQueueSpec)
    status: ClusterQueueStatus = field(default_factory=ClusterQueueStatus)

    @property
    def cohort(self) -> str:
        return self.spec.cohort_name or self.spec.cohort


class CohortSpec(Fields):
    parent_name: str = ""
    resource_groups: tuple[ResourceGroup, ...] = ()


class Cohort(Object):
    spec: CohortSpec = field(default_factory=CohortSpec)


class LocalQueueSpec(Fields):
    cluster_queue: str = ""
    stop_policy: str = ""


class LocalQueue(Object):
    spec: LocalQueueSpec = field(default_factory=LocalQueueSpec)


class ResourceFlavorSpec(Fields):
    node_labels: dict[str, str] = {}
    node_taints: tuple[Taint, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    topology_name: str = ""


class ResourceFlavor(Object):
    spec: ResourceFlavorSpec = field(default_factory=ResourceFlavorSpec)


class WorkloadPodSet(Fields):
    name: str = ""
    count: int = 1
    min_count: int | None = None
    template: PodTemplate = field(default_factory=PodTemplate)

    @property
    def least(self) -> int:
        return self.count if self.min_count is None else self.min_count


class KueueWorkloadSpec(Fields):
    queue_name: str = ""
    priority: int | None = None
    active: bool = True
    pod_sets: tuple[WorkloadPodSet, ...] = ()
    """On the bus, only until it is admitted."""


class WorkloadAdmission(Fields):
    cluster_queue: str = ""


class CheckState(Fields):
    name: str = ""
    state: str = ""


class PodSetRequest(Fields):
    name: str = ""
    resources: ResourceList = {}


class KueueWorkloadStatus(Fields):
    admission: WorkloadAdmission | None = None
    admission_checks: tuple[CheckState, ...] = ()
    resource_requests: tuple[PodSetRequest, ...] = ()
    """What Kueue charges each pod set, after its own exclusions and transformations."""
    conditions: tuple[ReportedCondition, ...] = ()
    """Only `QuotaReserved` while it is false, with what Kueue last said."""


class KueueWorkload(Object):
    spec: KueueWorkloadSpec = field(default_factory=KueueWorkloadSpec)
    status: KueueWorkloadStatus = field(default_factory=KueueWorkloadStatus)
