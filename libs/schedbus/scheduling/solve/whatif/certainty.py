"""Whether as many pods of each set find room in every order as in the one that we try.

A set can get no more than it would alone. If it keeps that much wherever the others go, its count
is certain. Every test here errs only towards a doubt.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from schedbus.scheduling.budget import OverBudgetError
from schedbus.scheduling.framework import Constraint
from schedbus.scheduling.pod_set import PodSet
from schedbus.scheduling.solve.count import count_replicas
from schedbus.scheduling.solve.margin import keeps_enough, room_at_most, room_now
from schedbus.scheduling.solve.placement import Placement
from schedbus.scheduling.solve.whatif.packing import SETS_AT_ONCE
from schedbus.scheduling.state.nodes import NOWHERE, Groups, Ints

COMPETE = "pods compete for room, so which of them find it depends on their order"
ENTANGLED = "rules tie unlike pods to each other, so the outcome depends on their order"
TOO_MANY = f"more than {SETS_AT_ONCE} unlike pods were placed, in one order only"

_STEPS = 1_500_000

Pods = Mapping[PodSet, int]


def doubts_of_order(
    wanted: Pods, new_placement: Callable[[Sequence[PodSet]], Placement]
) -> set[str]:
    """`new_placement` gives the cluster before any of these pods is placed."""
    if len(wanted) > SETS_AT_ONCE:
        return {TOO_MANY}
    placement = new_placement(list(wanted))
    cycle, budget = placement.cycle, placement.cycle.budget
    contest = _Contest(placement, wanted, new_placement)
    with budget.part(_STEPS) as cycle.budget, suppress(OverBudgetError):
        return set(islice(filter(None, map(contest.doubt, contest.pods)), 1))
    return {COMPETE}


class _Contest:
    def __init__(
        self,
        placement: Placement,
        wanted: Pods,
        new_placement: Callable[[Sequence[PodSet]], Placement],
    ) -> None:
        self._placement, self._new_placement = placement, new_placement
        self._rooms = {each: room_at_most(placement, each) for each in wanted}
        most = {each: min(n, int(self._rooms[each].sum())) for each, n in wanted.items()}
        self.pods = {each: count for each, count in most.items() if count}
        """Without the sets that have no hope."""
        self._rows = {
            each: int.from_bytes(np.packbits(self._rooms[each] > 0).tobytes()) for each in self.pods
        }

    def doubt(self, pod_set: PodSet) -> str:
        constraints, rows = self._placement.constraints[pod_set], self._rows[pod_set]
        others = self.pods.keys() - {pod_set}
        shared = [each for each in constraints if each.moved_by & others]
        if not all(map(_closes_one_node, shared)) or self._shares_a_supply(pod_set):
            return ENTANGLED
        rivals = {each: self.pods[each] for each in others if self._rows[each] & rows}
        own = [each for each in constraints if pod_set in each.moved_by]
        if self.pods[pod_set] == 1 or not own:
            is_sure = self._keeps_room(pod_set, rivals, is_repelled=bool(shared))
        else:
            is_sure = self._keeps_count(pod_set, rivals, own, is_repelled=bool(shared))
        return "" if is_sure else COMPETE

    def _shares_a_supply(self, pod_set: PodSet) -> bool:
        """Volumes and devices that several nodes see are one supply, which no constraint shows."""

        def draws(each: PodSet) -> bool:
            rules = self._placement.rules_of(each).items()
            return any(own and rule.keeps_own_count(each) for rule, own in rules)

        return draws(pod_set) and sum(map(draws, self.pods)) > 1

    def _keeps_room(self, pod_set: PodSet, rivals: Pods, *, is_repelled: bool) -> bool:
        room = room_now(self._placement, pod_set, self._rooms[pod_set])
        needed = min(self.pods[pod_set], int(room.sum()))
        if not (rivals and needed):
            return True
        if _spoiled(room, Groups.whole(len(room)), sum(rivals.values())).sum() >= needed:
            return True
        rooms, pods = {**self._rooms, pod_set: room}, {**rivals, pod_set: needed}
        return not is_repelled and keeps_enough(self._placement, pod_set, rooms, pods)

    def _keeps_count(
        self, pod_set: PodSet, rivals: Pods, own: Sequence[Constraint], *, is_repelled: bool
    ) -> bool:
        """For pods that bear on each other. With less room, their count can only fall."""
        alone = count_replicas(self._new_placement([pod_set]), pod_set).counts
        needed, room = min(self.pods[pod_set], int(alone.sum())), self._rooms[pod_set]
        if not (rivals and needed):
            return True
        leftovers = []
        if not is_repelled:
            crowd = {each: np.minimum(self._rooms[each], n) for each, n in rivals.items()}
            leftovers.append(self._placement.room_beside(pod_set, crowd))
        wide = [each for each in own if not _closes_one_node(each)]
        if len(wide) <= 1 and all(each.domains is not None for each in wide):
            parts = (wide[0].domains if wide else None) or Groups.whole(len(room))
            room = np.minimum(room, 1) if len(wide) < len(own) else room
            leftovers.append(_spoiled(room, parts, sum(rivals.values())))
        return any(
            count_replicas(self._new_placement([pod_set]), pod_set, each).counts.sum() >= needed
            for each in leftovers
        )


def _closes_one_node(constraint: Constraint) -> bool:
    """As anti-affinity by host does: another's pod can cost us no more than the node it is on."""
    domains, ceilings = constraint.domains, constraint.ceilings()
    if domains is None or ceilings is None or constraint.reopens:
        return False
    return len(domains) == len(domains.of_rows) and bool((ceilings[:NOWHERE] <= 1).all())


def _spoiled(room: Ints, parts: Groups, nodes: int) -> Ints:
    """What is left if each part loses its roomiest nodes."""
    if len(parts) == 1 and nodes < len(room) and not parts.of_rows.any():
        left = room.copy()
        left[np.argpartition(room, len(room) - nodes - 1)[len(room) - nodes :]] = 0
        return left
    order = np.argsort(-room, kind="stable")
    ranks = np.empty_like(room)
    ranks[order] = Groups(parts.of_rows[order], [], {}).before(np.ones_like(room))
    return np.where(ranks < nodes, 0, room)
