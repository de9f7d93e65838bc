"""Host ports: two pods on one node cannot listen on the same one."""

from collections.abc import Sequence

import numpy as np

from schedbus.model.ports import HostPort, host_ports
from schedbus.scheduling.capacity import NodeCapacity, Reason
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.framework import Rule
from schedbus.scheduling.pod_set import PodSet

HOST_PORT = Reason("ports", "host-port", "host port in use", "host port", curable=True)


class NodePorts(Rule):
    cause = "pod-rules"

    def __init__(self, cycle: CycleState) -> None:
        super().__init__(cycle)
        self._wanted = {e: ports for e in cycle.pod_sets if (ports := e.derived(host_ports))}
        self._closed: dict[PodSet, set[int]] = {each: set() for each in self._wanted}
        """The rows on which one of a set's ports is taken."""
        numbers = {port.number for ports in self._wanted.values() for port in ports}
        pods = cycle.state.pods() if numbers else None
        for number in numbers:
            for row, pod in cycle.running(pods.find("port", number) if pods else (), 3):
                self._take(row, host_ports(pod.spec))
        for row, pod in cycle.nominated if numbers else ():
            self._take(row, host_ports(pod.spec))

    def applies_to(self, pod_set: PodSet) -> bool:
        return pod_set in self._wanted

    def limit(self, pod_set: PodSet, capacity: NodeCapacity) -> None:
        counts = np.ones_like(capacity.counts)
        counts[list(self._closed[pod_set])] = 0
        capacity.limit(counts, HOST_PORT)

    def room(self, pod_set: PodSet, row: int, wanted: int) -> int:
        return 0 if row in self._closed[pod_set] else min(wanted, 1)

    def add(self, pod_set: PodSet, row: int, count: int) -> None:
        self._take(row, self._wanted[pod_set])

    def _take(self, row: int, taken: Sequence[HostPort]) -> None:
        for pod_set, wanted in self._wanted.items():
            self.cycle.budget.spend(1 + len(taken) * len(wanted))
            if any(one.conflicts(other) for one in wanted for other in taken):
                self._closed[pod_set].add(row)
