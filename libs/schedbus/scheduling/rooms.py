"""How many more pods each node has room for, and what sets that number."""

from collections.abc import Sequence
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

    def tally(self, takers: Mask) -> tuple[dict[str, int], dict[str, int]]:
        """Count by reason the rows that take pods, and those that take none."""
        sizes = np.bincount(2 * self.causes + takers, minlength=2 * len(self.reasons)).tolist()
        limits, refusals = zip(*self.reasons, strict=True)
        return _ranked(limits, sizes[1::2]), _ranked(refusals, sizes[::2])


def _ranked(texts: Sequence[str], sizes: Sequence[int]) -> dict[str, int]:
    """The commonest first."""
    totals: dict[str, int] = {}
    for text, size in zip(texts, sizes, strict=True):
        if size:
            totals[text] = totals.get(text, 0) + size
    ranked = sorted(totals.items(), key=lambda item: (-item[1], item[0]))
    rest = sum(size for _, size in ranked[_MAX_REASONS:])
    return dict(ranked[:_MAX_REASONS]) | ({"other reasons": rest} if rest else {})
