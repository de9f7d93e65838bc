"""Whole sets of several pod sets, placed in order and first-fit as Karmada's estimator does."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from schedbus.model.estimates import MAX_REPLICAS
from schedbus.scheduling.capacity import NodeCapacity
from schedbus.scheduling.framework import Assignment
from schedbus.scheduling.pod_set import PodSet
from schedbus.scheduling.solve.placement import Placement
from schedbus.scheduling.state.nodes import Ints

FIRST_FIT = "the workloads compete or depend on each other, and were placed first-fit"


class Sets(NamedTuple):
    whole: int
    pods: Ints
    """By row, the pods of the whole sets."""
    obstacles: NodeCapacity
    """Why each node takes no more of the pods that the next set could not place."""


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
        self._rows = deque(placement.cycle.index.zones.interleave(capacity.counts > 0))

    def place(self, assignments: list[Assignment]) -> bool:
        """Place one set's worth and note where. Returns whether all of it found room."""
        left = self.pod_set.replicas
        while left:
            row, count = self._first_fit(1 if self._singly else left)
            if not count:
                return False
            self._placement.add(self.pod_set, row, count)
            assignments.append(Assignment(self.pod_set, row, count))
            left -= count
        return True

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


def place_set(placement: Placement, pod_sets: Sequence[PodSet]) -> None:
    """Place one set. If it does not fit, it keeps what it took: its pods will be there too."""
    for pod_set in pod_sets:
        if not FirstFit(placement, pod_set).place([]):
            return


def count_sets(placement: Placement, pod_sets: Sequence[PodSet]) -> Sets:
    """Place sets until one fails. Every pod set must have replicas."""
    fits = [FirstFit(placement, each) for each in pod_sets]
    totals = np.zeros_like(fits[0].at_most)
    whole = 0
    while True:
        assignments: list[Assignment] = []
        stuck = next((each for each in fits if not each.place(assignments)), None)
        if stuck or whole == MAX_REPLICAS:
            break
        times = 1 + placement.repeat(assignments, MAX_REPLICAS - whole - 1)
        whole += times
        for _, row, count in assignments:
            totals[row] += count * times
    if not _is_certain(fits):
        placement.cycle.doubts.add(FIRST_FIT)
    return Sets(whole, totals, (stuck or fits[0]).obstacles())


def _is_certain(fits: Sequence[FirstFit]) -> bool:
    """One pod set cannot fit even once, or no pod set's place bears on another's."""
    if any(each.at_most.sum() < each.pod_set.replicas for each in fits):
        return True
    takers = np.sum([each.at_most > 0 for each in fits], axis=0)
    return bool(takers.max() <= 1) and not any(each.moving for each in fits)
