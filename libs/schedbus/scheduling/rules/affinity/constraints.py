"""Which domains a pod must be in, and which it must stay out of."""

from collections.abc import Iterable, Sequence

import numpy as np

from schedbus.model.estimates import MAX_REPLICAS
from schedbus.scheduling.capacity import Reason
from schedbus.scheduling.framework import Constraint
from schedbus.scheduling.pod_set import PodSet
from schedbus.scheduling.state.nodes import NOWHERE, Groups, Ints, Mask

AFFINITY = Reason("affinity", "pod-affinity", "pod affinity does not match", "pod affinity")


class AntiAffinity(Constraint):
    """Keeps a pod out of the domains that hold certain pods."""

    domains: Groups

    def __init__(
        self, domains: Groups, reason: Reason, rows: Iterable[int], moved_by: set[PodSet]
    ) -> None:
        self.domains, self.reason, self.moved_by = domains, reason, moved_by
        self._open = np.ones(len(domains) + 1, dtype=np.bool_)
        self._open[domains.of_rows[list(rows)]] = False
        self._open[NOWHERE] = True

    def allowed(self) -> Mask:
        return self._open[self.domains.of_rows]

    def allows(self, row: int) -> bool:
        return bool(self._open[self.domains.of_row[row]])

    def add(self, row: int, count: int) -> None:
        if (domain := self.domains.of_row[row]) != NOWHERE:
            self._open[domain] = False

    def ceilings(self) -> Ints:
        ceilings = self._open.astype(np.int64)
        ceilings[NOWHERE] = MAX_REPLICAS
        return ceilings

    def shared_state(self) -> bytes:
        sizes = self.domains.sum(np.ones_like(self.domains.of_rows))
        closed = ~self._open & (sizes > 1)
        return closed[self.domains.of_rows].tobytes() if closed.any() else b""


class Affinity(Constraint):
    """Keeps a pod in the domains that hold a pod which matches all its affinity terms."""

    reason = AFFINITY

    def __init__(
        self, keys: Sequence[Groups], rows: Iterable[int], moved_by: set[PodSet], pod_set: PodSet
    ) -> None:
        self.moved_by, self._keys = moved_by, keys
        self.reopens = bool(moved_by - {pod_set})
        self._held = [np.zeros(len(domains) + 1, dtype=np.bool_) for domains in keys]
        rows = list(rows)
        for domains, held in zip(keys, self._held, strict=True):
            held[domains.of_rows[rows]] = True
            held[NOWHERE] = False
        self._first = pod_set in moved_by and not any(held.any() for held in self._held)
        """The pod matches its own terms and no other pod does, so it may start anywhere."""

    def allowed(self) -> Mask:
        masks = [
            domains.of_rows != NOWHERE if self._first else held[domains.of_rows]
            for domains, held in zip(self._keys, self._held, strict=True)
        ]
        allowed: Mask = np.logical_and.reduce(masks)
        return allowed

    def allows(self, row: int) -> bool:
        return all(
            domains.of_row[row] != NOWHERE if self._first else held[domains.of_row[row]]
            for domains, held in zip(self._keys, self._held, strict=True)
        )

    def add(self, row: int, count: int) -> None:
        for domains, held in zip(self._keys, self._held, strict=True):
            if (domain := domains.of_row[row]) != NOWHERE:
                held[domain] = True
                self._first = False

    def shared_state(self) -> bytes:
        return b"".join(held.tobytes() for held in self._held)

    def first_choices(self) -> Groups:
        if not self._first:
            return Groups.whole(len(self._keys[0].of_rows))
        if len(self._keys) == 1:
            return self._keys[0]
        return Groups.by(zip(*(domains.of_row for domains in self._keys), strict=True))
