"""What keeps pods off the nodes.

The rules are asked one cause at a time, each about the nodes that the earlier ones left. A cause
that leaves too few is passed over, so that those after it show what would be next.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from schedbus.model.pod import Toleration
from schedbus.model.waiting import RULE_CAUSES
from schedbus.scheduling.capacity import NodeCapacity, Reason
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.framework import Constraint, Rule
from schedbus.scheduling.pod_set import PodSet
from schedbus.scheduling.solve.count import count_replicas
from schedbus.scheduling.solve.first_fit import FirstFit
from schedbus.scheduling.solve.placement import Placement
from schedbus.scheduling.solve.sets import FIRST_FIT
from schedbus.scheduling.state.nodes import Ints, Mask

Rules = Sequence[type[Rule]]
Stage = Mapping[Rule, Sequence[Constraint]]


@dataclass(frozen=True)
class Obstacle:
    """One cause leaves room for fewer pods than are needed."""

    cause: str
    needs: Mapping[PodSet, int]
    """The pods that were tried."""
    needed: int
    room: int
    rows: Mask
    """The nodes that came into question."""
    capacity: NodeCapacity
    """What the cause's rules made of them."""

    def reasons(self) -> list[tuple[Reason, int]]:
        """Each with the number of nodes that it holds back, the commonest first."""
        sizes = np.bincount(self.capacity.causes[self.rows], minlength=1)
        found = [(self.capacity.reasons[at], int(sizes[at])) for at in np.flatnonzero(sizes) if at]
        return sorted(found, key=lambda each: (-each[1], each[0].refusal))


@dataclass(frozen=True)
class Survey:
    obstacles: list[Obstacle]
    counts: Ints
    """By row, room for the pods, up to the number that is needed, were the obstacles gone."""
    interact: bool
    """Whether one of the pods could shut out another in a way that `counts` does not show."""


def survey(cycle: CycleState, rules: Rules, pod_set: PodSet, needed: int) -> Survey:
    """The cycle must be considering this set."""
    counts, obstacles = np.full(len(cycle.index), needed, dtype=np.int64), []
    stages = _stages(cycle, rules, pod_set)
    others = set(cycle.pod_sets) - {pod_set, *(each.pod_set for each in cycle.earlier)}
    interact = False
    for cause, members in stages.items():
        capacity, moves = _apply(members, pod_set, counts, needed == 1 and not others)
        interact |= moves
        if (room := int(capacity.counts.sum())) >= needed:
            counts = capacity.counts
            continue
        obstacles.append(Obstacle(cause, {pod_set: needed}, needed, room, counts > 0, capacity))
        if not len(counts):
            break
        if cause == "nodes":
            counts = _but_for_taints(cycle, [type(each) for each in members], pod_set, counts)
    return Survey(obstacles, counts, interact)


def _stages(cycle: CycleState, rules: Rules, pod_set: PodSet) -> dict[str, Stage]:
    """By cause, in order."""
    applying = Placement(cycle, rules).rules_of(pod_set).items()
    stages = {c: {rule: own for rule, own in applying if rule.cause == c} for c in RULE_CAUSES}
    return {cause: stage for cause, stage in stages.items() if stage}


def _apply(
    stage: Stage, pod_set: PodSet, counts: Ints, is_only_pod: bool
) -> tuple[NodeCapacity, bool]:
    """Also returns whether new pods move any of the constraints."""
    capacity, moves = NodeCapacity(len(counts)), False
    capacity.counts[:] = counts
    for rule, constraints in stage.items():
        rule.cycle.budget.spend(10 + len(counts) // 200)
        rule.limit(pod_set, capacity)
        for each in constraints:
            moves |= bool(each.moved_by)
            if is_only_pod or not (each.reopens and each.moved_by):
                capacity.keep(each.allowed(), each.reason)
    return capacity, moves


def _but_for_taints(cycle: CycleState, rules: Rules, pod_set: PodSet, counts: Ints) -> Ints:
    """The nodes that the pods ask for are the likeliest to be opened to them. Else any may be."""
    tolerant = pod_set.changed(tolerations=(Toleration(operator="Exists"),))
    [stage] = _stages(replace(cycle).consider([tolerant]), rules, tolerant).values()
    found = _apply(stage, tolerant, counts, False)[0].counts
    return found if found.any() else counts


def obstacle_together(
    cycle: CycleState, rules: Rules, pod_sets: Sequence[PodSet], needed: int
) -> Obstacle | None:
    """The first cause by which pods that each have room still do not all have it at once."""
    if len(pod_sets) == 1:
        room = count_replicas(Placement(cycle, rules), pod_sets[0]).counts.sum()
    else:
        room, _ = _place(Placement(cycle, rules), pod_sets, needed)
    if room >= needed:
        return None
    if len(pod_sets) > 1:
        cycle.doubts.add(FIRST_FIT)
    rows = np.ones(len(cycle.index), dtype=np.bool_)
    for at, cause in enumerate(RULE_CAUSES):
        so_far = [rule for rule in rules if rule.cause in RULE_CAUSES[: at + 1]]
        placed, fits = _place(Placement(replace(cycle, doubts=set()), so_far), pod_sets, needed)
        if placed < needed or cause == RULE_CAUSES[-1]:
            break
        rows = np.logical_or.reduce([each.at_most > 0 for each in fits])
    needs = {each: each.replicas for each in pod_sets}
    return Obstacle(cause, needs, needed, int(room), rows, fits[0].obstacles())


def _place(
    placement: Placement, pod_sets: Sequence[PodSet], needed: int
) -> tuple[int, list[FirstFit]]:
    """How many found room, and the sets: first those that have pods left over."""
    fits = [FirstFit(placement, each) for each in pod_sets]
    left = {fit: fit.pod_set.replicas for fit in fits}
    # If all must have room, the choosiest go first. If any will do, the least choosy.
    fits.sort(key=lambda fit: int(fit.at_most.sum()), reverse=needed < sum(left.values()))
    placed, before = 0, -1
    while before < placed < needed:  # One set's affinity may need another's pods.
        before = placed
        for fit in fits:
            more = fit.place_some(min(left[fit], needed - placed), [])
            left[fit], placed = left[fit] - more, placed + more
    return placed, sorted(fits, key=lambda fit: not left[fit])
