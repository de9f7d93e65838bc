"""How many more pods each node has room for, and what sets that number."""

from typing import NamedTuple

import numpy as np

from schedbus.model.estimates import MAX_REPLICAS
from schedbus.scheduling.layout import Ints, Mask

_MAX_REASONS = 50


class Reason(NamedTuple):
    limit: str
    """Said of a node that takes some pods."""
    refusal: str
    """Said of a node that takes none."""


def shortage(resource: str) -> Reason:
    return Reason(resource, "too many pods" if resource == "pods" else f"insufficient {resource}")


class Rooms:
    def __init__(self, size: int) -> None:
        self.counts: Ints = np.full(size, MAX_REPLICAS, dtype=np.int64)
        self.causes: Ints = np.zeros(size, dtype=np.int64)
        """By row, a position in `reasons`."""
        self.reasons = [shortage("pods")]

    def cause(self, reason: Reason) -> int:
        self.reasons.append(reason)
        return len(self.reasons) - 1

    def limit(self, counts: Ints, reason: Reason) -> None:
        """Lower the rooms to `counts`. On a tie the earlier reason stands."""
        np.putmask(self.causes, counts < self.counts, self.cause(reason))
        np.minimum(self.counts, counts, out=self.counts)

    def keep(self, allowed: Mask, reason: Reason) -> None:
        self.limit(self.counts * allowed, reason)

    def tally(self, rows: Mask, *, refused: bool) -> dict[str, int]:
        """Count these rows by reason, the commonest first."""
        sizes = np.bincount(self.causes[rows], minlength=len(self.reasons)).tolist()
        totals: dict[str, int] = {}
        for reason, size in zip(self.reasons, sizes, strict=True):
            if size:
                text = reason.refusal if refused else reason.limit
                totals[text] = totals.get(text, 0) + size
        ranked = sorted(totals.items(), key=lambda item: (-item[1], item[0]))
        rest = sum(size for _, size in ranked[_MAX_REASONS:])
        return dict(ranked[:_MAX_REASONS]) | ({"other reasons": rest} if rest else {})
