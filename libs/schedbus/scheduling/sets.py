"""Whole sets of several shapes, placed in order and first-fit as Karmada's estimator does."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from schedbus.model.estimates import MAX_REPLICAS
from schedbus.scheduling.affinity import Avoid
from schedbus.scheduling.layout import Ints
from schedbus.scheduling.placement import Placement
from schedbus.scheduling.rooms import Reason, Rooms
from schedbus.scheduling.shape import Shape

FIRST_FIT = "the workloads compete or depend on each other, and were placed first-fit"

Pods = list[tuple[Shape, int, int]]
"""Shape, row and count."""


class Sets(NamedTuple):
    whole: int
    pods: Ints
    """By row, the pods of the whole sets."""
    obstacles: Rooms
    """Why each node takes no more of the shape that the next set could not place."""


class _Queue:
    """The nodes that may still take one shape, in first-fit order."""

    def __init__(self, placement: Placement, shape: Shape) -> None:
        self.shape, self._placement = shape, placement
        rooms = placement.rooms(shape)
        rules = placement.rules[shape]
        for rule in rules:
            if isinstance(rule, Avoid) or not rule.moved_by:
                rooms.keep(rule.allowed(), rule.reason)
        self._at_first, self.at_most = rooms, rooms.counts
        self.moving = [rule for rule in rules if rule.moved_by]
        self._singly = any(shape in rule.moved_by for rule in self.moving)
        placement.scene.budget.spend(20 + len(rooms.counts) // 5)
        self._rows = deque(placement.scene.table.layout.zones.interleave(rooms.counts > 0))

    def place(self, pods: Pods) -> bool:
        """Place one set's worth and note it in `pods`. Returns whether all of it found room."""
        left = self.shape.replicas
        while left:
            row, count = self._first_fit(1 if self._singly else left)
            if not count:
                return False
            self._placement.place(self.shape, row, count)
            pods.append((self.shape, row, count))
            left -= count
        return True

    def obstacles(self) -> Rooms:
        """Why each node takes no more. One that never had room keeps its first reason."""
        rooms = self._placement.rooms(self.shape)
        for rule in self._placement.rules[self.shape]:
            rooms.keep(rule.allowed(), rule.reason)
        np.putmask(rooms.causes, self.at_most == 0, self._at_first.causes + len(rooms.reasons))
        rooms.reasons = [
            Reason(f"{self.shape.name}: {each.limit}", f"{self.shape.name}: {each.refusal}")
            for each in rooms.reasons + self._at_first.reasons
        ]
        return rooms

    def _first_fit(self, wanted: int) -> tuple[int, int]:
        """Drop the nodes that are full for good, and step over those that may open again."""
        waiting, count = [], 0
        while self._rows:
            row = self._rows[0]
            self._placement.scene.budget.spend(1 + len(self.moving))
            against = [rule for rule in self.moving if not rule.allows(row)]
            if not against and (count := self._placement.room(self.shape, row, wanted)):
                break
            self._rows.popleft()
            if against and not any(isinstance(rule, Avoid) for rule in against):
                waiting.append(row)
        found = self._rows[0] if count else 0
        self._rows.extendleft(reversed(waiting))
        return found, count


def place_set(placement: Placement, shapes: Sequence[Shape]) -> None:
    """Place one set. If it does not fit, it keeps what it took: its pods will be there too."""
    for shape in shapes:
        if not _Queue(placement, shape).place([]):
            return


def count_sets(placement: Placement, shapes: Sequence[Shape]) -> Sets:
    """Place sets until one fails. Every shape must have replicas."""
    queues = [_Queue(placement, shape) for shape in shapes]
    totals = np.zeros_like(queues[0].at_most)
    whole = 0
    while True:
        pods: Pods = []
        stuck = next((queue for queue in queues if not queue.place(pods)), None)
        if stuck or whole == MAX_REPLICAS:
            break
        times = 1 + placement.repeat(pods, MAX_REPLICAS - whole - 1)
        whole += times
        for _, row, count in pods:
            totals[row] += count * times
    if not _is_certain(queues):
        placement.scene.doubts.add(FIRST_FIT)
    return Sets(whole, totals, (stuck or queues[0]).obstacles())


def _is_certain(queues: Sequence[_Queue]) -> bool:
    """One shape cannot fit even once, or no shape's place bears on another's."""
    if any(queue.at_most.sum() < queue.shape.replicas for queue in queues):
        return True
    takers = np.sum([queue.at_most > 0 for queue in queues], axis=0)
    return bool(takers.max() <= 1) and not any(queue.moving for queue in queues)
