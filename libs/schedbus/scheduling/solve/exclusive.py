"""Groups of pods that each take one topology domain for themselves, as in a JobSet."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from schedbus.model.errors import InputError
from schedbus.model.estimates import ExclusiveGroups
from schedbus.scheduling.capacity import NodeCapacity, Reason
from schedbus.scheduling.pod_set import Assignment
from schedbus.scheduling.solve.first_fit import FirstFit
from schedbus.scheduling.solve.placement import Placement
from schedbus.scheduling.state.nodes import NOWHERE

FIRST_OF_GROUP = "a group's first pod may pick a domain that is too small for the rest"


class GroupFit:
    """Gives each group the next domain that has room for it."""

    def __init__(
        self, placement: Placement, groups: ExclusiveGroups, members: Sequence[FirstFit]
    ) -> None:
        if groups.count < 1 or any(each.pod_set.replicas % groups.count for each in members):
            raise InputError(f"{members[0].pod_set.name}: replicas must divide among its groups")
        self._cycle, self._groups = placement.cycle, groups
        self._sizes = {each: each.pod_set.replicas // groups.count for each in members}
        self._domains = domains = self._cycle.domains(groups.topology_key)
        rooms = {each: domains.sum(each.at_most)[:NOWHERE] for each in members}
        self._roomy = np.logical_and.reduce([rooms[each] >= n for each, n in self._sizes.items()])
        self._unused = deque(np.flatnonzero(self._roomy).tolist())
        self._stuck = members[0]
        self._rows: list[list[int]] = [[] for _ in range(len(domains) + 1)]
        self._cycle.budget.spend(len(domains.of_row))
        for row, domain in enumerate(domains.of_row):
            self._rows[domain].append(row)
        # The scheduler places the first pod without a thought for the others.
        if self._unused and (rooms[members[0]][~self._roomy] > 0).any():
            self._cycle.doubts.add(FIRST_OF_GROUP)
        if not self._unused:
            self._stuck = min(members, key=lambda e: rooms[e].max(initial=0) / self._sizes[e])

    def place(self, assignments: list[Assignment]) -> bool:
        """Place one set's groups and note where. Returns whether all of them found a domain."""
        return all(self._place_one(assignments) for _ in range(self._groups.count))

    def obstacles(self) -> NodeCapacity:
        capacity, key = self._stuck.obstacles(), self._groups.topology_key[:317]
        name, of_rows = self._stuck.pod_set.name, self._domains.of_rows
        small = np.append(~self._roomy, False)[of_rows]
        for rows, code, phrase, curable in (
            (of_rows == NOWHERE, "no-domain", f"no label {key}", False),
            (small, "small-domain", f"too little room in its {key} for a group", True),
            (~small, "one-group", f"one group to each {key}", False),
        ):
            capacity.keep(~rows, Reason("exclusive", code, f"{name}: {phrase}", curable=curable))
        return capacity

    def _place_one(self, assignments: list[Assignment]) -> bool:
        """A domain that proves too small keeps what it took, as it would under the scheduler."""
        while self._unused:
            rows = self._rows[self._unused.popleft()]
            self._cycle.budget.spend(len(rows) * len(self._sizes))
            placed: list[Assignment] = []
            for member, size in self._sizes.items():
                member.confine(rows)
                if member.place_some(size, placed) < size:
                    self._stuck = member
                    break
            else:
                assignments += placed
                return True
        return False
