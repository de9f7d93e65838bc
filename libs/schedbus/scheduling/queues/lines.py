"""The room that a queue has left, one resource to a line."""

from collections.abc import Iterable
from dataclasses import dataclass

from schedbus.model.estimates import MAX_REPLICAS
from schedbus.model.quantity import Amounts, format_amount, is_bytes
from schedbus.model.queues import QueueLimit

_MEBIBYTE = 2**20


@dataclass(frozen=True)
class Line:
    resource: str
    left: int
    ceiling: int
    basis: str
    """What sets the ceiling, as words that follow "4 of 8 left"."""
    remedy: str

    def units(self, each: Amounts) -> int:
        """How many times this much fits."""
        wanted = each.get(self.resource, 0)
        return min(max(self.left, 0) // wanted, MAX_REPLICAS) if wanted > 0 else MAX_REPLICAS

    def __str__(self) -> str:
        left, ceiling = (shown(self.resource, max(n, 0)) for n in (self.left, self.ceiling))
        return f"{left} of {ceiling} left {self.basis}"


def tightest(lines: Iterable[Line], each: Amounts) -> Line | None:
    """The line that takes the fewest of these, and on a tie the first."""
    drawn_on = (line for line in lines if each.get(line.resource, 0) > 0)
    return min(drawn_on, key=lambda line: line.units(each), default=None)


def limit_of(system: str, queue: str, line: Line, replicas: int) -> QueueLimit:
    return QueueLimit(
        system=system, name=queue, resource=line.resource, replicas=replicas, reason=str(line)
    )


def refusal_of(system: str, queue: str, reason: str) -> QueueLimit:
    return QueueLimit(system=system, name=queue[:317], resource="", replicas=0, reason=reason)


def shown(resource: str, amount: int) -> str:
    """A computed share of memory is seldom a round number, so it is cut to mebibytes."""
    if is_bytes(resource) and amount >= _MEBIBYTE and amount % 1000:
        amount -= amount % _MEBIBYTE
    return (
        format_amount(resource, amount) if resource == "cpu" or is_bytes(resource) else str(amount)
    )
