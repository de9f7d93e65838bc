"""The objects by which the API server completes or refuses a pod, and those that guard it."""

from msgspec import field

from schedbus.model.meta import Fields, LabelSelector, Object
from schedbus.model.pod import Toleration
from schedbus.model.quantity import ResourceList

NODE_SELECTOR_ANNOTATION = "scheduler.alpha.kubernetes.io/node-selector"


class NamespaceStatus(Fields):
    phase: str = ""


class Namespace(Object):
    status: NamespaceStatus = field(default_factory=NamespaceStatus)


class LimitRangeItem(Fields):
    type: str = ""
    min: ResourceList = {}
    max: ResourceList = {}
    default: ResourceList = {}
    default_request: ResourceList = {}
    max_limit_request_ratio: ResourceList = {}


class LimitRangeSpec(Fields):
    limits: tuple[LimitRangeItem, ...] = ()


class LimitRange(Object):
    spec: LimitRangeSpec = field(default_factory=LimitRangeSpec)


class PriorityClass(Object):
    value: int = 0
    global_default: bool = False
    preemption_policy: str = ""


class Overhead(Fields):
    pod_fixed: ResourceList = {}


class RuntimeScheduling(Fields):
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()


class RuntimeClass(Object):
    overhead: Overhead = field(default_factory=Overhead)
    scheduling: RuntimeScheduling = field(default_factory=RuntimeScheduling)


class DisruptionBudgetSpec(Fields):
    selector: LabelSelector | None = None
    unhealthy_pod_eviction_policy: str = ""


class DisruptionBudgetStatus(Fields):
    disruptions_allowed: int = 0
    disrupted_pods: dict[str, str] = {}
    current_healthy: int = 0
    expected_pods: int = 0


class PodDisruptionBudget(Object):
    spec: DisruptionBudgetSpec = field(default_factory=DisruptionBudgetSpec)
    status: DisruptionBudgetStatus = field(default_factory=DisruptionBudgetStatus)
