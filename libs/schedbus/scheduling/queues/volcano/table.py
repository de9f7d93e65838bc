"""Keeps Volcano's ledger from one question to the next. Nothing is done until one needs it."""

import copy
from collections import defaultdict
from typing import Self

from schedbus.kinds import PENDINGPOD, PODGROUP
from schedbus.kinds.queues import VOLCANO_QUEUE
from schedbus.model.node import Totals
from schedbus.model.volcano import group_key
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.queues.volcano.ledger import Ledger, Members, draw_up, members_by_group
from schedbus.scheduling.state.cluster import ClusterState
from schedbus.scheduling.state.nodes import Ints
from schedbus.scheduling.state.resources import ResourceTable
from schedbus.scheduling.state.table import Changes, Table

_STEPS_FOR_A_POD = 20


class LedgerTable(Table):
    def __init__(self) -> None:
        self._ledger: Ledger | None = None
        self._on_node: dict[str, tuple[Totals, dict[str, Members]]] = {}
        """Shared with copies. An entry holds for as long as its totals are the node's own."""

    def update(self, state: ClusterState, changes: Changes) -> None:
        if (
            changes.nodes
            or changes.of(PODGROUP)
            or changes.of(VOLCANO_QUEUE)
            or changes.of(PENDINGPOD)
        ):
            self._ledger = None
        for name in changes.nodes if self._on_node else ():
            self._on_node.pop(name, None)

    def rearrange(self, sources: Ints) -> None:
        self._ledger = None

    def copy(self) -> Self:
        return copy.copy(self)

    def ledger(self, cycle: CycleState) -> Ledger:
        cycle.require(PODGROUP, VOLCANO_QUEUE, PENDINGPOD)
        if self._ledger is None:
            queues, groups = cycle.objects(VOLCANO_QUEUE), cycle.objects(PODGROUP).values()
            members = self._members(cycle) if groups else {}
            cycle.budget.spend(40 * len(groups) + len(cycle.index) // 2)
            table = cycle.state.table(ResourceTable)
            total = {name: sum(column.tolist()) for name, column in table.allocatable.items()}
            used = {name: total[name] - sum(table.free[name].tolist()) for name in total}
            in_a_queue = (each for each in groups if each.queue in queues)
            self._ledger = draw_up(in_a_queue, members, total, used)
        return self._ledger

    def _members(self, cycle: CycleState) -> dict[str, Members]:
        bound = cycle.state.pods()
        members: dict[str, Members] = defaultdict(Members)
        for name in cycle.index.names:
            on_node = self._members_on(name, cycle)
            cycle.budget.spend(1 + 4 * len(on_node))
            for key, some in on_node.items():
                members[key].add_bound(some)
        for pod in cycle.objects(PENDINGPOD).values():
            # The two kinds are read apart, so a pod that was just bound can be in both.
            if (key := group_key(pod.metadata)) and pod.key not in bound:
                cycle.budget.spend(_STEPS_FOR_A_POD)
                members[key].add(pod)
        return dict(members)

    def _members_on(self, node: str, cycle: CycleState) -> dict[str, Members]:
        totals, known = cycle.state.totals_of(node), self._on_node.get(node)
        # Nodes whose pods have all finished share their totals, which then tell of no change.
        if known is None or known[0] is not totals or not totals.requested:
            pods = cycle.state.pods_on(node)
            cycle.budget.spend(_STEPS_FOR_A_POD * len(pods))
            known = self._on_node[node] = totals, members_by_group(pods)
        return known[1]
