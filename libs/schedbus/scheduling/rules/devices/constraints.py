"""What claims make one node's pods depend on another's."""

from collections.abc import Set

import numpy as np

from schedbus.model.devices import MAX_CONSUMERS
from schedbus.model.meta import split_key
from schedbus.scheduling.capacity import Reason
from schedbus.scheduling.framework import Constraint
from schedbus.scheduling.pod_set import PodSet
from schedbus.scheduling.rules.devices.claims import RULE
from schedbus.scheduling.rules.devices.plan import Plan
from schedbus.scheduling.state.nodes import Groups, Ints, Mask

SHARED_POOL = Reason(RULE, "shared-devices", "devices shared with other nodes are used up")


def claim_is_elsewhere(name: str) -> Reason:
    return Reason(RULE, "claim-elsewhere", f"the devices of ResourceClaim {name} are elsewhere")


class Consumers(Constraint):
    """A claim takes only so many pods. The scheduler places more, and cannot bind them."""

    domains: Groups

    def __init__(self, key: str, openings: int, size: int, moved_by: Set[PodSet]) -> None:
        text = f"ResourceClaim {split_key(key)[1]} takes {MAX_CONSUMERS} pods at most"
        self.reason, self.moved_by = Reason(RULE, "claim-full", text), moved_by
        self.domains, self._openings = Groups.whole(size), openings

    def allowed(self) -> Mask:
        return np.full(len(self.domains.of_rows), self._openings > 0)

    def allows(self, row: int) -> bool:
        return self._openings > 0

    def add(self, row: int, count: int) -> None:
        self._openings -= count

    def ceilings(self) -> Ints:
        return np.array([max(self._openings, 0), 0], dtype=np.int64)


class FirstConsumer(Constraint):
    """Shared claims get their devices with their first pod, and the others must follow it."""

    def __init__(self, plan: Plan, keys: list[str], moved_by: Set[PodSet]) -> None:
        self.reason, self.moved_by = claim_is_elsewhere(split_key(keys[0])[1]), moved_by
        self._plan, self._keys = plan, keys

    def allowed(self) -> Mask:
        anywhere = np.full(len(self._plan.allocator.cycle.index), True)
        rows: Mask = np.logical_and.reduce([anywhere, *self._reaches()])
        return rows

    def allows(self, row: int) -> bool:
        return all(rows[row] for rows in self._reaches())

    def add(self, row: int, count: int) -> None:
        """The allocator has it from whoever took the devices."""

    def first_choices(self) -> Groups | None:
        return self._plan.first_choices()

    def _reaches(self) -> list[Mask]:
        reach = self._plan.allocator.reach
        return [reach[key] for key in self._keys if key in reach]


class SharedPools(Constraint):
    """Devices that several nodes see are one budget for them all.

    It takes a pod's devices in the rule's place, as a solver may tell only the constraints of one.
    """

    reason = SHARED_POOL

    def __init__(self, plan: Plan, groups: Groups, pod_set: PodSet) -> None:
        self._plan, self.domains, self.moved_by = plan, groups, {pod_set}

    def allowed(self) -> Mask:
        return self._plan.outcomes().ints(lambda each: each.pods) > 0

    def allows(self, row: int) -> bool:
        return self._plan.room(row, 1) > 0

    def add(self, row: int, count: int) -> None:
        self._plan.take(row, count)

    def ceilings(self) -> Ints | None:
        return self._plan.ceilings()
