"""The scheduling facts of a node, and the totals of its pods."""

from msgspec import field

from schedbus.model.meta import Fields, Object
from schedbus.model.quantity import Amounts, ResourceList


class Taint(Fields):
    key: str = ""
    value: str = ""
    effect: str = ""


CORDON = Taint(key="node.kubernetes.io/unschedulable", effect="NoSchedule")


class NodeSpec(Fields):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeCondition(Fields):
    type: str = ""
    status: str = ""


class NodeStatus(Fields):
    capacity: ResourceList = {}
    allocatable: ResourceList = {}
    conditions: tuple[NodeCondition, ...] = ()
    declared_features: tuple[str, ...] = ()


class Node(Object):
    spec: NodeSpec = field(default_factory=NodeSpec)
    status: NodeStatus = field(default_factory=NodeStatus)


class Totals(Fields):
    """What the unfinished pods bound to one node name add up to."""

    requested: Amounts = {}
    """Includes `pods`, their number. A resource that sums to zero is left out."""
    repelling: int = 0
    """How many have a required anti-affinity, which every estimate has to look at."""
    reserved: dict[str, int] = {}
    """How many take the place of a reservation, finished ones too, by `reservations.stand_in`."""

    def __bool__(self) -> bool:
        return bool(self.requested or self.reserved)
