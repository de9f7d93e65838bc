"""Dynamic resource allocation: what drivers offer, and what pods claim.

No struct has a `config`, or what a driver reports in a claim's `status.devices`: neither bears on
fit. A device's attributes do, since selectors and constraints read them.
"""

from msgspec import Struct, field

from schedbus.model.meta import Fields, Object, object_key
from schedbus.model.node import Taint
from schedbus.model.pod import NodeSelector, Toleration
from schedbus.model.quantity import Quantity, ResourceList

PoolID = tuple[str, str]
"""A driver, and the name of one of its pools."""

MAX_DEVICES = 32
"""In one claim."""
MAX_CONSUMERS = 256
"""The pods that may share one claim."""
POD_CLAIM_NAME = "resource.kubernetes.io/pod-claim-name"
"""On a claim that was made from a template: its pod's name for it."""
IMPLICIT = "deviceclass.resource.kubernetes.io/"
"""With a class's name after it, a resource that stands for the devices of that class."""


class Value(Struct, rename="camel", omit_defaults=True, gc=False, frozen=True):
    """As `Fields`, and hashable."""


class DeviceAttribute(Value, frozen=True):
    """One of these is set, unless its type is one that we do not know."""

    integer: int | None = field(default=None, name="int")
    flag: bool | None = field(default=None, name="bool")
    string: str | None = None
    version: str | None = None


class ValidRange(Value, frozen=True):
    min: Quantity = "0"
    max: Quantity | None = None
    step: Quantity | None = None


class RequestPolicy(Value, frozen=True):
    default: Quantity | None = None
    valid_values: tuple[Quantity, ...] = ()
    valid_range: ValidRange | None = None


class DeviceCapacity(Value, frozen=True):
    value: Quantity = "0"
    request_policy: RequestPolicy | None = None


class Counter(Fields):
    value: Quantity = "0"


class CounterSet(Fields):
    name: str = ""
    counters: dict[str, Counter] = {}


class CounterConsumption(Fields):
    counter_set: str = ""
    counters: dict[str, Counter] = {}


class Device(Fields):
    name: str = ""
    attributes: dict[str, DeviceAttribute] = {}
    capacity: dict[str, DeviceCapacity] = {}
    consumes_counters: tuple[CounterConsumption, ...] = ()
    node_name: str = ""
    node_selector: NodeSelector | None = None
    taints: tuple[Taint, ...] = ()
    binds_to_node: bool = False
    binding_conditions: tuple[str, ...] = ()
    allow_multiple_allocations: bool = False


class ResourcePool(Fields):
    name: str = ""
    generation: int = 0
    resource_slice_count: int = 0


class ResourceSliceSpec(Fields):
    """A device is on every node, unless it or its slice has a node's name or a selector."""

    driver: str = ""
    pool: ResourcePool = field(default_factory=ResourcePool)
    node_name: str = ""
    node_selector: NodeSelector | None = None
    devices: tuple[Device, ...] = ()
    shared_counters: tuple[CounterSet, ...] = ()


class ResourceSlice(Object):
    spec: ResourceSliceSpec = field(default_factory=ResourceSliceSpec)

    @property
    def pool(self) -> PoolID:
        return self.spec.driver, self.spec.pool.name


class CelSelector(Fields):
    expression: str = ""


class DeviceSelector(Fields):
    cel: CelSelector = field(default_factory=CelSelector)


class DeviceClassSpec(Fields):
    selectors: tuple[DeviceSelector, ...] = ()
    extended_resource_name: str = ""


class DeviceClass(Object):
    spec: DeviceClassSpec = field(default_factory=DeviceClassSpec)


class TaintSelector(Fields):
    driver: str = ""
    pool: str = ""
    device: str = ""
    device_class_name: str = ""
    selectors: tuple[DeviceSelector, ...] = ()


class DeviceTaintRuleSpec(Fields):
    device_selector: TaintSelector | None = None
    taint: Taint = field(default_factory=Taint)


class DeviceTaintRule(Object):
    spec: DeviceTaintRuleSpec = field(default_factory=DeviceTaintRuleSpec)


class CapacityRequests(Fields):
    requests: ResourceList = {}


class DeviceDemand(Fields):
    device_class_name: str = ""
    selectors: tuple[DeviceSelector, ...] = ()
    allocation_mode: str = ""
    count: int = 0
    tolerations: tuple[Toleration, ...] = ()
    capacity: CapacityRequests = field(default_factory=CapacityRequests)


class ExactRequest(DeviceDemand):
    admin_access: bool = False


class SubRequest(DeviceDemand):
    name: str = ""


class DeviceRequest(Fields):
    name: str = ""
    exactly: ExactRequest | None = None
    first_available: tuple[SubRequest, ...] = ()

    @property
    def alternatives(self) -> dict[str, DeviceDemand]:
        """In order of preference, by the names that constraints know them by."""
        if self.exactly:
            return {self.name: self.exactly}
        return {f"{self.name}/{each.name}": each for each in self.first_available}


class DeviceConstraint(Fields):
    requests: tuple[str, ...] = ()
    match_attribute: str = ""
    distinct_attribute: str = ""


class DeviceClaim(Fields):
    requests: tuple[DeviceRequest, ...] = ()
    constraints: tuple[DeviceConstraint, ...] = ()


class ResourceClaimSpec(Fields):
    devices: DeviceClaim = field(default_factory=DeviceClaim)


class AllocatedDevice(Fields):
    request: str = ""
    driver: str = ""
    pool: str = ""
    device: str = ""
    admin_access: bool = False
    share_id: str = field(default="", name="shareID")
    consumed_capacity: ResourceList = {}


class AllocatedDevices(Fields):
    results: tuple[AllocatedDevice, ...] = ()


class Allocation(Fields):
    devices: AllocatedDevices = field(default_factory=AllocatedDevices)
    node_selector: NodeSelector | None = None


class Consumer(Fields):
    resource: str = ""
    name: str = ""
    uid: str = ""


class ResourceClaimStatus(Fields):
    allocation: Allocation | None = None
    reserved_for: tuple[Consumer, ...] = ()


class ResourceClaim(Object):
    spec: ResourceClaimSpec = field(default_factory=ResourceClaimSpec)
    status: ResourceClaimStatus = field(default_factory=ResourceClaimStatus)

    @property
    def held(self) -> list[AllocatedDevice]:
        """What it keeps from others. Admin access takes nothing."""
        allocation = self.status.allocation
        results = allocation.devices.results if allocation else ()
        return [each for each in results if not each.admin_access]

    @property
    def pods(self) -> list[str]:
        """The keys of those that it is reserved for."""
        consumers, namespace = self.status.reserved_for, self.metadata.namespace
        return [object_key(namespace, each.name) for each in consumers if each.resource == "pods"]


class ResourceClaimTemplateSpec(Fields):
    spec: ResourceClaimSpec = field(default_factory=ResourceClaimSpec)


class ResourceClaimTemplate(Object):
    spec: ResourceClaimTemplateSpec = field(default_factory=ResourceClaimTemplateSpec)


class DeviceObjects(Fields):
    """What comes with a workload, and may not be in the cluster yet. Each is by its name."""

    claims: dict[str, ResourceClaimSpec] = {}
    templates: dict[str, ResourceClaimSpec] = {}
    classes: dict[str, DeviceClassSpec] = {}


class DeviceCount(Fields, omit_defaults=False):
    """The devices of one class. Classes may overlap, so their counts do not add up."""

    total: int = 0
    used: int = 0
    """Held by a claim, wholly or in part."""
    free: int = 0
    """Open to a new claim that tolerates no taint."""
    extended_resource: str = ""
    """The name under which pods may also ask for them, such as `nvidia.com/gpu`."""

    def __add__(self, other: "DeviceCount") -> "DeviceCount":
        resource = self.extended_resource or other.extended_resource
        return DeviceCount(
            self.total + other.total, self.used + other.used, self.free + other.free, resource
        )


DeviceCounts = dict[str, DeviceCount]
"""By DeviceClass."""
