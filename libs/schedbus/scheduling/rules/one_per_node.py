"""A DaemonSet or a BroadcastJob gives no node a second pod."""

from collections import defaultdict

import numpy as np

from schedbus.scheduling.capacity import NodeCapacity, Reason
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.framework import Rule
from schedbus.scheduling.pod_set import PodSet

ONE_PER_NODE = Reason("one-per-node", "one-per-node", "one pod a node")


class OnePerNode(Rule):
    def __init__(self, cycle: CycleState) -> None:
        super().__init__(cycle)
        self._served: defaultdict[PodSet, set[int]] = defaultdict(set)

    def applies_to(self, pod_set: PodSet) -> bool:
        return pod_set.component.one_per_node

    def limit(self, pod_set: PodSet, capacity: NodeCapacity) -> None:
        counts = np.ones_like(capacity.counts)
        counts[list(self._served[pod_set])] = 0
        capacity.limit(counts, ONE_PER_NODE)

    def room(self, pod_set: PodSet, row: int, wanted: int) -> int:
        return 0 if row in self._served[pod_set] else min(wanted, 1)

    def add(self, pod_set: PodSet, row: int, count: int) -> None:
        self._served[pod_set].add(row)
