"""A DaemonSet or a BroadcastJob gives no node a second pod."""

from collections import defaultdict

import numpy as np

from schedbus.model.pod import Pod
from schedbus.scheduling.capacity import NodeCapacity, Reason
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.framework import Rule
from schedbus.scheduling.pod_set import PodSet

ONE_PER_NODE = Reason("one-per-node", "one-per-node", "one pod a node")
SERVED = Reason("one-per-node", "has-its-pod", "already has its pod")


class OnePerNode(Rule):
    cause = "pod-rules"

    def __init__(self, cycle: CycleState) -> None:
        super().__init__(cycle)
        self._served: defaultdict[PodSet, set[int]] = defaultdict(set)

    def applies_to(self, pod_set: PodSet) -> bool:
        return pod_set.component.one_per_node

    def limit(self, pod_set: PodSet, capacity: NodeCapacity) -> None:
        counts = np.ones_like(capacity.counts)
        if owner := pod_set.component.owner_uid:
            pods = self.cycle.running(self.cycle.state.pods().find("namespace", pod_set.namespace))
            counts[[row for row, pod in pods if _is_owned(pod, owner, pod_set)]] = 0
            capacity.keep(counts > 0, SERVED)
        counts[list(self._served[pod_set])] = 0
        capacity.limit(counts, ONE_PER_NODE)

    def room(self, pod_set: PodSet, row: int, wanted: int) -> int:
        return 0 if row in self._served[pod_set] else min(wanted, 1)

    def add(self, pod_set: PodSet, row: int, count: int) -> None:
        self._served[pod_set].add(row)


def _is_owned(pod: Pod, owner: str, pod_set: PodSet) -> bool:
    """A controller also adopts an orphan that has its labels."""
    if controller := pod.metadata.controller:
        return controller.uid == owner
    return bool(pod_set.labels) and pod_set.labels.items() <= pod.metadata.labels.items()
