"""One pod set's claims on each node, and what that makes the nodes share."""

from collections.abc import Mapping

import numpy as np

from schedbus.scheduling.memo import cached_property
from schedbus.scheduling.rules.devices.allocator import Allocator
from schedbus.scheduling.rules.devices.claims import PodClaims
from schedbus.scheduling.rules.devices.demand import Claim
from schedbus.scheduling.rules.devices.filling import Outcome
from schedbus.scheduling.rules.devices.sight import sight_of
from schedbus.scheduling.rules.devices.table import ByRow
from schedbus.scheduling.state.nodes import Groups, Ints, Mask


class Plan:
    def __init__(
        self, allocator: Allocator, claims: PodClaims, allocatable: Mapping[str, Ints]
    ) -> None:
        self.allocator, self.claims = allocator, claims
        cycle = allocator.cycle
        self._size = len(cycle.index)
        self._unlisted: dict[str, Mask] = {
            name: allocatable[name] == 0 if name in allocatable else np.full(self._size, True)
            for name in claims.extended
        }
        extended = [claims.extended[name] for name, rows in self._unlisted.items() if rows.any()]
        self._all = [*claims.waiting, *extended]
        self.sight = sight_of(cycle, allocator.table.pools_of(""), self._all)

    def outcomes(self) -> ByRow[Outcome]:
        """For each node, as if no other took any pod."""
        if len(variants := self._variants) <= 1:
            return self.allocator.outcomes(self._all, self.sight)
        merged = ByRow[Outcome](np.zeros(self._size, dtype=np.int64), [])
        for number, row in enumerate(variants.first_rows):
            found = self.allocator.outcomes(self._claims_on(row), self.sight)
            np.putmask(
                merged.numbers, variants.of_rows == number, found.numbers + len(merged.values)
            )
            merged.values.extend(found.values)
        return merged

    def room(self, row: int, wanted: int) -> int:
        claims = self._claims_on(row)
        return self.allocator.room(claims, self.sight, row, wanted) if claims else wanted

    def take(self, row: int, count: int) -> None:
        if claims := self._claims_on(row):
            self.allocator.take(claims, self.sight, row, count)

    def is_claimed_on(self) -> Mask:
        """The rows on which an extended resource becomes a claim."""
        rows: Mask = np.logical_or.reduce([np.full(self._size, False), *self._unlisted.values()])
        return rows

    def ceilings(self) -> Ints | None:
        """By group of the sight, the pods that its devices serve, if that is a count of its own."""
        if self.sight is None or not self._is_separable:
            return None
        claims = [each for each in self._all if each in self.sight.claims]
        found = [self.allocator.outcome_of(claims, stocks).pods for stocks in self.sight.stocks]
        return np.array([*found, 0], dtype=np.int64)

    def first_choices(self) -> Groups | None:
        """Where the shared claims would keep all pods, by where the first one lands."""
        shared = [each for each in self.allocator.waiting(self._all) if each.shared_as]
        if not shared:
            return Groups.whole(self._size)
        sight = self.sight
        if sight and sight.claims.issuperset(shared):
            if not self._is_separable:
                return None
            if not any(each.spec.binds_to_node for each in sight.devices):
                return sight.groups
        return Groups(np.arange(self._size), list(range(self._size)), {})

    @cached_property
    def _is_separable(self) -> bool:
        """Whether each claim is served either by a node's own devices, or by one group's."""
        sight = self.sight
        if sight is None or not sight.is_divided or len(self._variants) > 1:
            return False
        claims = [each for each in self._all if each in sight.claims]
        if len({each.spec.binds_to_node for each in sight.devices}) > 1:
            return False
        return not any(each.matches for each in self.allocator.outcomes(claims, None).values)

    @cached_property
    def _variants(self) -> Groups:
        """Of the nodes that list the same of the pod's extended resources."""
        columns = [rows for rows in self._unlisted.values() if rows.any() and not rows.all()]
        if not columns:
            return Groups.whole(self._size)
        numbers = np.zeros(self._size, dtype=np.int64)
        for rows in columns:
            self.allocator.cycle.budget.spend(20 + self._size // 10)
            _, firsts, numbers = np.unique(
                2 * numbers + rows, return_index=True, return_inverse=True
            )
        return Groups(numbers, firsts.tolist(), {})

    def _claims_on(self, row: int) -> list[Claim]:
        extended = self.claims.extended
        return self.claims.waiting + [
            extended[n] for n, rows in self._unlisted.items() if rows[row]
        ]
