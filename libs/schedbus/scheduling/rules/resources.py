"""Requests against what each node has left, pod slots included."""

import operator
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np

from schedbus.kinds.devices import DEVICECLASS
from schedbus.model.pod import PodSpec
from schedbus.model.qos import is_native
from schedbus.model.quantity import Amounts
from schedbus.model.requests import effective_request
from schedbus.scheduling.capacity import TOO_MANY_PODS, NodeCapacity, Reason
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.framework import Rule
from schedbus.scheduling.pod_set import Assignment, PodSet, scheduled_request
from schedbus.scheduling.rules.devices.extended import backed_resources
from schedbus.scheduling.state.nodes import INT64_MAX, Ints, Mask
from schedbus.scheduling.state.resources import ResourceTable


class NodeResources(Rule):
    cause = "resources"
    kinds = (DEVICECLASS,)
    tables = (ResourceTable,)

    def __init__(self, cycle: CycleState) -> None:
        super().__init__(cycle)
        table, nothing = cycle.state.table(ResourceTable), cycle.index.zeros
        self._needs = {each: each.derived(_needs) for each in cycle.pod_sets}
        names = {name for needs in self._needs.values() for name in needs}
        cycle.budget.spend(len(names) * (1 + len(nothing) // 500))
        self._allocatable = {name: table.allocatable.get(name, nothing) for name in names}
        self._free = {name: table.left.get(name, nothing) for name in names}
        self._is_lent = True
        """The table and reasons have the columns of `_free` too, so copy those to change them."""
        for name in {
            n for e in cycle.pod_sets for n in backed_resources(cycle, e, table.allocatable)
        }:
            # On a node that does not list it, it becomes a claim, which another rule counts.
            unlisted = self._allocatable[name] == 0
            self._allocatable[name] = np.where(unlisted, INT64_MAX, self._allocatable[name])
            self._free[name] = np.where(unlisted, INT64_MAX, self._free[name])
        for row, pod in cycle.nominated:
            cycle.budget.spend(20)
            self._own_columns()
            held = effective_request(pod) | {"pods": 1}
            for name in names & held.keys():
                self._free[name][row] = max(int(self._free[name][row]) - held[name], 0)

    def limit(self, pod_set: PodSet, capacity: NodeCapacity) -> None:
        needs = self._needs[pod_set]
        self.cycle.budget.spend(len(needs) * (10 + len(capacity.counts) // 200))
        too_small, self._is_lent = None, True
        for name, amount in needs.items():
            free = self._free[name]
            counts = _pods_in(free, amount)
            if np.count_nonzero(counts) < len(counts):
                if too_small is None:
                    too_small = reduce(
                        operator.or_, (self._allocatable[n] < needs[n] for n in needs)
                    )
                never = too_small & (counts == 0)
                capacity.keep(~never, _shortage(name, amount, free, curable=False))
            capacity.limit(counts, _shortage(name, amount, free, curable=True))

    def room(self, pod_set: PodSet, row: int, wanted: int) -> int:
        needs = self._needs[pod_set]
        self.cycle.budget.spend(len(needs))
        for name, amount in needs.items():
            wanted = min(wanted, self._free[name].item(row) // amount)
        return wanted

    def add(self, pod_set: PodSet, row: int, count: int) -> None:
        self.cycle.budget.spend(len(self._needs[pod_set]))
        self._own_columns()
        for name, amount in self._needs[pod_set].items():
            self._free[name][row] -= amount * count

    def _own_columns(self) -> None:
        if self._is_lent:
            self._free = {name: column.copy() for name, column in self._free.items()}
            self._is_lent = False

    def room_beside(self, pod_set: PodSet, rivals: Mapping[PodSet, Ints]) -> Ints:
        counts = []
        for name, amount in self._needs[pod_set].items():
            left = self._free[name]
            for rival, pods in rivals.items():
                left = np.maximum(left - pods * min(self._needs[rival].get(name, 0), INT64_MAX), 0)
            counts.append(left // min(amount, INT64_MAX))
        least: Ints = np.minimum.reduce(counts)
        return least

    def outlasts(self, pod_set: PodSet, rows: Mask, pods: Mapping[PodSet, int]) -> bool:
        """To fill a row takes a share of all the pods' requests of some resource.

        Each resource has one whole to give, so the shares cannot add up to more than their number.
        """
        shares = []
        for name, amount in self._needs[pod_set].items():
            in_all = sum(self._needs[each].get(name, 0) * n for each, n in pods.items())
            shares.append((self._free[name][rows] - float(amount) + 1) / float(in_all))
        binding = [each for each in shares if (each <= 1).any()]
        return not binding or bool(np.minimum.reduce(binding).sum() > len(binding))

    def repeats(self, assignments: Sequence[Assignment], most: int) -> int:
        taken: defaultdict[tuple[str, int], int] = defaultdict(int)
        for pod_set, row, count in assignments:
            for name, amount in self._needs[pod_set].items():
                taken[name, row] += amount * count
        self.cycle.budget.spend(2 * len(taken))
        return min(most, *(int(self._free[name][row]) // n for (name, row), n in taken.items()))


def _pods_in(free: Ints, amount: int) -> Ints:
    if amount > INT64_MAX:
        return np.zeros_like(free)
    return free if amount == 1 else free // amount


def _needs(spec: PodSpec) -> Amounts:
    """Devices first and a pod slot last: of limits that tie, the first is the one named."""
    request = scheduled_request(spec)
    names = sorted(request, key=lambda name: (is_native(name), name))
    return {name: request[name] for name in names} | {"pods": 1}


def _shortage(resource: str, amount: int, free: Ints, *, curable: bool) -> Reason:
    code, refusal = "insufficient", f"insufficient {resource}"
    if resource == "pods":
        code, refusal = TOO_MANY_PODS.code, TOO_MANY_PODS.refusal
    return Reason("resources", code, refusal, resource, curable, resource, amount, free)
