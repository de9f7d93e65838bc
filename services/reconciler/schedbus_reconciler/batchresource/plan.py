"""Whether an object's batch values are worth a write, and which to write."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto

from schedbus.model.koordinator import NodeMetricStatus
from schedbus_reconciler.batchresource.config import Strategy
from schedbus_reconciler.batchresource.values import ORIGIN, Cell, Values


class Withdraw(Enum):
    """What to do with a node that has nothing to offer."""

    ALL = auto()
    """Colocation is off or the node is degraded, so no batch value can be right."""
    OURS = auto()
    """There is no ConfigMap. Something else may be in charge of batch values."""
    NOTHING = auto()
    """The ConfigMap is invalid, and no good one is known."""


@dataclass(frozen=True)
class Plan:
    values: Values | None = None
    """What to leave on the object. None for no write."""
    recheck: float | None = None
    """Seconds until a drift that is too small to write now falls due."""
    signed: bool = True
    """Whether we answer for the values that are left."""


def seconds_fresh(metric: NodeMetricStatus, strategy: Strategy, now: datetime) -> float:
    """How much longer the metric can be trusted. Zero or less means that the node is degraded."""
    if metric.update_time is None or metric.node_metric is None:
        return 0
    return strategy.degrade_time_minutes * 60 - (now.timestamp() - metric.update_time.timestamp())


def differs(old: int | None, new: int, threshold: float) -> bool:
    return old is None or (old != new and abs(new - old) > old * threshold)


def plan_offer(
    actual: Values, wanted: Values, strategy: Strategy, *, age: float | None, together: bool
) -> Plan:
    """Write large changes at once, and small ones when the context is due.

    `age` is that of the context in seconds, if there is one. With `together`, one large change
    takes the small ones along.
    """
    if age is None:
        return Plan(wanted)
    if actual == wanted:
        return Plan()
    interval, threshold = strategy.update_time_threshold_seconds, strategy.resource_diff_threshold
    large = {cell: new for cell, new in wanted.items() if differs(actual.get(cell), new, threshold)}
    if age >= interval or (large and together) or actual | large == wanted:
        return Plan(wanted)
    return Plan(actual | large, interval) if large else Plan(None, interval - age)


def plan_withdrawal(actual: Values, cells: Iterable[Cell]) -> Plan:
    """A node loses these values, and its origin says zero. A zone keeps its entries, at zero."""
    left = dict(actual)
    for cell in cells:
        if cell.zone is None:
            del left[cell]
        else:
            left[cell] = 0
    left |= {Cell(cell.resource, ORIGIN): 0 for cell in actual.keys() - left.keys()}
    return Plan(left if left != actual else None, signed=False)
