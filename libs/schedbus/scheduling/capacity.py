"""How many more pods each node has room for, and what sets that number."""

from dataclasses import dataclass, field

import numpy as np

from schedbus.model.estimates import MAX_REPLICAS
from schedbus.scheduling.state.nodes import Ints, Mask


@dataclass(unsafe_hash=True)
class Reason:
    """Read-only. It is not frozen, since that makes it several times as slow to build."""

    rule: str
    code: str
    """Stable, for programs. The phrases are for people."""
    refusal: str
    """Said of a node that takes no pod."""
    limit: str = ""
    """Said of a node that takes some, if that is another phrase."""
    curable: bool = False
    """Whether evicting pods could help."""
    resource: str = ""
    requested: int = 0
    """How much of the resource one pod asks for."""
    free: Ints | None = field(default=None, compare=False)
    """How much of it each row has."""


TOO_MANY_PODS = Reason("resources", "too-many-pods", "too many pods", "pods", curable=True)


class NodeCapacity:
    def __init__(self, size: int) -> None:
        self.counts: Ints = np.empty(size, dtype=np.int64)
        self.counts.fill(MAX_REPLICAS)
        self.causes: Ints = np.zeros(size, dtype=np.int64)
        """By row, a position in `reasons`."""
        self.reasons = [TOO_MANY_PODS]

    def limit(self, counts: Ints, reason: Reason) -> None:
        """Lower the counts to these. On a tie the earlier reason stands."""
        if np.count_nonzero(lower := counts < self.counts):
            np.putmask(self.causes, lower, len(self.reasons))
            np.minimum(self.counts, counts, out=self.counts)
        self.reasons.append(reason)

    def limit_each(self, counts: Ints, choices: Ints, reasons: list[Reason]) -> None:
        """As `limit`, where `choices` has each row's own reason."""
        np.putmask(self.causes, counts < self.counts, choices + len(self.reasons))
        self.reasons += reasons
        np.minimum(self.counts, counts, out=self.counts)

    def merge(self, other: "NodeCapacity") -> None:
        """Lower the counts to another's, with its reasons."""
        if len(other.reasons) == 1:
            return
        if len(self.reasons) > 1:
            self.limit_each(other.counts, other.causes, other.reasons)
        else:
            np.minimum(self.counts, other.counts, out=self.counts)
            self.causes, self.reasons = other.causes.copy(), list(other.reasons)

    def keep(self, allowed: Mask, reason: Reason) -> None:
        self.limit(self.counts * allowed, reason)

    def refuse(self, reason: Reason) -> None:
        """No node will do."""
        self.limit(np.zeros_like(self.counts), reason)

    def exclude(self, rows: Ints, choices: Ints, reasons: list[Reason]) -> None:
        """Rule out these rows, each for the one of `reasons` that `choices` has for it."""
        if np.count_nonzero(is_open := self.counts[rows] > 0) < len(rows):
            rows, choices = rows[is_open], choices[is_open]
        self.causes[rows], self.counts[rows] = choices + len(self.reasons), 0
        self.reasons += reasons
