"""Places pods in order and first-fit, as Karmada's estimator does."""

from collections import deque
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from schedbus.scheduling.capacity import NodeCapacity
from schedbus.scheduling.pod_set import Assignment, PodSet
from schedbus.scheduling.solve.placement import Placement


class FirstFit:
    """The nodes that may still take one pod set, in first-fit order."""

    def __init__(self, placement: Placement, pod_set: PodSet) -> None:
        self.pod_set, self._placement = pod_set, placement
        capacity = placement.capacity(pod_set)
        constraints = placement.constraints[pod_set]
        for each in constraints:
            if not (each.reopens and each.moved_by):
                capacity.keep(each.allowed(), each.reason)
        self._at_first, self.at_most = capacity, capacity.counts
        self.moving = [each for each in constraints if each.moved_by]
        self._singly = any(pod_set in each.moved_by for each in self.moving)
        placement.cycle.budget.spend(20 + len(capacity.counts) // 5)
        self._rows = deque(placement.cycle.index.in_turn(capacity.counts > 0))

    def place(self, assignments: list[Assignment]) -> bool:
        """Place one set's worth and note where. Returns whether all of it found room."""
        return self.place_some(self.pod_set.replicas, assignments) == self.pod_set.replicas

    def place_some(self, wanted: int, assignments: list[Assignment]) -> int:
        """Place up to so many and note where. Returns how many found room."""
        left = wanted
        while left:
            row, count = self._first_fit(1 if self._singly else left)
            if not count:
                break
            self._placement.add(self.pod_set, row, count)
            assignments.append(Assignment(self.pod_set, row, count))
            left -= count
            if left and not self.moving:
                self._rows.popleft()  # It took all that it had room for.
        return wanted - left

    def confine(self, rows: Iterable[int]) -> None:
        """From now on, use these rows alone."""
        self._rows = deque(row for row in rows if self.at_most[row])

    def obstacles(self) -> NodeCapacity:
        """Why each node takes no more. One that never had room keeps its first reason."""
        capacity, name = self._placement.capacity(self.pod_set), self.pod_set.name
        for each in self._placement.constraints[self.pod_set]:
            capacity.keep(each.allowed(), each.reason)
        first_causes = self._at_first.causes + len(capacity.reasons)
        np.putmask(capacity.causes, self.at_most == 0, first_causes)
        capacity.reasons = [
            replace(
                each,
                refusal=f"{name}: {each.refusal}",
                limit=f"{name}: {each.limit or each.refusal}",
            )
            for each in capacity.reasons + self._at_first.reasons
        ]
        return capacity

    def _first_fit(self, wanted: int) -> tuple[int, int]:
        """Drop the nodes that are full for good, and step over those that may open again."""
        waiting, count = [], 0
        while self._rows:
            row = self._rows[0]
            self._placement.cycle.budget.spend(1 + len(self.moving))
            against = [each for each in self.moving if not each.allows(row)]
            if not against and (count := self._placement.room(self.pod_set, row, wanted)):
                break
            self._rows.popleft()
            if against and all(each.reopens for each in against):
                waiting.append(row)
        found = self._rows[0] if count else 0
        self._rows.extendleft(reversed(waiting))
        return found, count
