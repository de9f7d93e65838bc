"""The two objects that carry a node's batch values, and how they are treated differently."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from schedbus.model.meta import Object
from schedbus.model.node import Node
from schedbus.model.resources import NODEMETRICS, NODES, NRTS, Resource
from schedbus.model.topology import NodeResourceTopology
from schedbus.store.last_sync import nrt_field
from schedbus_reconciler.batchresource import bodies, values
from schedbus_reconciler.batchresource.formula import Offer
from schedbus_reconciler.batchresource.plan import Plan, Withdraw, plan_offer, plan_withdrawal
from schedbus_reconciler.batchresource.values import Values

T = TypeVar("T", bound=Object)

Goal = Offer | Withdraw


@dataclass(frozen=True, kw_only=True)
class Target(Generic[T]):
    resource: Resource
    subresource: str = ""
    struct: type[T]
    context_field: Callable[[str], str]
    source: Resource
    """The other object whose deletion ends its context."""
    actual: Callable[[T], Values]
    wanted: Callable[[Offer, T], Values]
    together: bool
    """Whether one large change takes the small ones along."""
    patch: Callable[[T, dict[str, Any], Values], dict[str, Any]]

    def plan(self, obj: T, goal: Goal, age: float | None) -> Plan:
        """`age` is that of the object's context in seconds, if it has one."""
        actual = self.actual(obj)
        if isinstance(goal, Offer) and (wanted := self.wanted(goal, obj)):
            return plan_offer(actual, wanted, goal.strategy, age=age, together=self.together)
        if goal is Withdraw.NOTHING:
            return Plan()
        # An offer comes this far if the zones have stopped listing cpu and memory.
        return plan_withdrawal(actual, actual if goal is Withdraw.ALL else values.ours(obj, actual))


ZONES = Target(
    resource=NRTS,
    struct=NodeResourceTopology,
    context_field=nrt_field,
    source=NODES,
    actual=values.on_zones,
    wanted=values.for_zones,
    together=False,
    patch=bodies.nrt_patch,
)
STATUS = Target(
    resource=NODES,
    subresource="status",
    struct=Node,
    context_field=lambda name: f"node/{name}",
    source=NODEMETRICS,
    actual=values.on_node,
    wanted=values.for_node,
    together=True,
    patch=bodies.node_patch,
)
