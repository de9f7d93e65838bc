"""Places many workloads, one after another and first-fit."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from schedbus.model.pod import Pod
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.pod_set import Assignment, PodSet
from schedbus.scheduling.solve.explain.obstacles import Rules
from schedbus.scheduling.solve.first_fit import FirstFit
from schedbus.scheduling.solve.placement import Placement

SETS_AT_ONCE = 256
"""Rules between pods compare every two sets. So after this many, pods go into the state."""


@dataclass(eq=False)
class Unit:
    """Pods of which none is placed unless `needed` are."""

    wanted: Mapping[PodSet, int]
    needed: int = 1
    placed: Counter[PodSet] = field(default_factory=Counter)

    @property
    def priority(self) -> int:
        return max(each.spec.priority or 0 for each in self.wanted)


class Packing:
    def __init__(self, cycle: CycleState, rules: Rules) -> None:
        """It changes the cycle's state."""
        self._cycle, self._rules = cycle, rules
        self._lasting: set[PodSet] = set()
        """The sets that the state cannot stand for, which each new placement is told of again."""
        self._assignments: list[Assignment] = []
        self._bound = 0

    def placement(self, pod_sets: Sequence[PodSet]) -> Placement:
        """With all that has been placed so far. Its doubts are the question's."""
        cycle = self.cycle()
        cycle.doubts = self._cycle.doubts
        return Placement(cycle.consider(pod_sets), self._rules)

    def cycle(self) -> CycleState:
        cycle = self._cycle.afresh(self._cycle.state)
        cycle.earlier = list(self._assignments)
        return cycle

    def place(self, units: Sequence[Unit]) -> None:
        for batch in _batches(units):
            self.settle()
            pod_sets = [each for unit in batch for each in unit.wanted]
            placement = self.placement(pod_sets)
            self._lasting.update(filter(placement.is_kept_by_rules, pod_sets))
            before = -1
            while before < len(self._assignments):  # One's affinity may need another's pods.
                before, is_first = len(self._assignments), before < 0
                for unit in batch:
                    if (is_first or _may_reopen(unit, placement)) and not self._try(
                        unit, placement
                    ):
                        placement = self.placement(pod_sets)

    def settle(self) -> None:
        """Bind the pods that have been placed, where the state can stand for them."""
        state, names = self._cycle.state, self._cycle.index.names
        for pod_set, row, count in self._assignments:
            if pod_set not in self._lasting:
                self._cycle.budget.spend(20 * count)
                meta = pod_set.component.template.metadata
                spec = replace(pod_set.spec, node_name=names[row])
                own = (f"(new {self._bound + number})" for number in range(count))
                state.add_pods(
                    [Pod(replace(meta, name=n, namespace=pod_set.namespace), spec) for n in own]
                )
                self._bound += count
        self._assignments = [each for each in self._assignments if each.pod_set in self._lasting]

    def _try(self, unit: Unit, placement: Placement) -> bool:
        """False if it took room and has to give it back, which spoils the placement."""
        found: dict[PodSet, list[Assignment]] = {each: [] for each in unit.wanted}
        placed = unit.placed.copy()
        for pod_set, wanted in unit.wanted.items():
            fit = FirstFit(placement, pod_set)
            placed[pod_set] += fit.place_some(wanted - placed[pod_set], found[pod_set])
        if placed.total() < unit.needed:
            return not placed.total()
        unit.placed = placed
        for pod_set, assignments in found.items():
            self._assignments += assignments
            pods = np.zeros(len(self._cycle.index), np.int64)
            for _, row, count in assignments:
                pods[row] += count
            placement.review([pod_set], pods)
        return True


def _may_reopen(unit: Unit, placement: Placement) -> bool:
    return any(
        each.reopens and each.moved_by - {pod_set}
        for pod_set, wanted in unit.wanted.items()
        if unit.placed[pod_set] < wanted
        for each in placement.constraints[pod_set]
    )


def _batches(units: Sequence[Unit]) -> Iterator[list[Unit]]:
    batch, size = list[Unit](), 0
    for unit in units:
        if batch and size + len(unit.wanted) > SETS_AT_ONCE:
            yield batch
            batch, size = [], 0
        batch.append(unit)
        size += len(unit.wanted)
    if batch:
        yield batch
