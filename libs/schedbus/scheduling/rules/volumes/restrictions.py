"""Volumes that only one pod, or one pod of a node, may use."""

from collections.abc import Sequence

import numpy as np

from schedbus.model.volumes import Volume
from schedbus.scheduling.capacity import NodeCapacity, Reason
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.framework import Constraint, Rule
from schedbus.scheduling.pod_set import Assignment, PodSet
from schedbus.scheduling.rules.volumes.claims import CLAIM_KINDS, RULE, Claim, claims_by_set
from schedbus.scheduling.state.nodes import Groups, Ints, Mask

DISK_IN_USE = Reason(RULE, "disk-conflict", "disk in use by another pod", "disk", curable=True)


def conflict(one: Volume, other: Volume) -> bool:
    """Whether two pods of one node cannot have these inline volumes."""
    if (ebs := one.aws_elastic_block_store) and other.aws_elastic_block_store:
        return ebs.volume_id == other.aws_elastic_block_store.volume_id
    if (gce := one.gce_persistent_disk) and (peer := other.gce_persistent_disk):
        return gce.pd_name == peer.pd_name and not (gce.read_only and peer.read_only)
    if (iscsi := one.iscsi) and other.iscsi:
        return iscsi.iqn == other.iscsi.iqn and not (iscsi.read_only and other.iscsi.read_only)
    if (rbd := one.rbd) and other.rbd:
        return (
            (rbd.pool or "rbd", rbd.image) == (other.rbd.pool or "rbd", other.rbd.image)
            and not set(rbd.monitors).isdisjoint(other.rbd.monitors)
            and not (rbd.read_only and other.rbd.read_only)
        )
    return False


class InlineDisks(Rule):
    needs_volumes = True
    cause = RULE

    def __init__(self, cycle: CycleState) -> None:
        super().__init__(cycle)
        self._disks = {each: disks for each in cycle.pod_sets if (disks := _disks(each))}
        self._closed: dict[PodSet, set[int]] = {each: set() for each in self._disks}
        if self._disks:
            running = cycle.running(cycle.state.pods().find("volume", "disk"))
            for row, pod in [*running, *cycle.nominated]:
                self._take(row, pod.spec.volumes)

    def applies_to(self, pod_set: PodSet) -> bool:
        return pod_set in self._disks

    def limit(self, pod_set: PodSet, capacity: NodeCapacity) -> None:
        counts = np.minimum(
            capacity.counts, self._most(pod_set, int(capacity.counts.max(initial=0)))
        )
        counts[list(self._closed[pod_set])] = 0
        capacity.limit(counts, DISK_IN_USE)

    def room(self, pod_set: PodSet, row: int, wanted: int) -> int:
        return 0 if row in self._closed[pod_set] else self._most(pod_set, wanted)

    def add(self, pod_set: PodSet, row: int, count: int) -> None:
        self._take(row, self._disks[pod_set])

    def _most(self, pod_set: PodSet, wanted: int) -> int:
        disks = self._disks[pod_set]
        self.cycle.budget.spend(len(disks))
        return min(wanted, 1) if any(map(conflict, disks, disks)) else wanted

    def _take(self, row: int, taken: Sequence[Volume]) -> None:
        for pod_set, wanted in self._disks.items():
            self.cycle.budget.spend(1 + len(taken) * len(wanted))
            if any(conflict(one, other) for one in wanted for other in taken):
                self._closed[pod_set].add(row)


class AccessModes(Rule):
    """ReadWriteOncePod, and a warning for ReadWriteOnce, which the scheduler does not check."""

    needs_volumes = True
    cause = RULE
    kinds = CLAIM_KINDS

    def __init__(self, cycle: CycleState) -> None:
        super().__init__(cycle)
        self._claims = claims_by_set(cycle, cycle.pod_sets)

    def applies_to(self, pod_set: PodSet) -> bool:
        return pod_set in self._claims

    def repeats(self, assignments: Sequence[Assignment], most: int) -> int:
        return most

    def constraints(self, pod_set: PodSet) -> list[Constraint]:
        claims = self._claims[pod_set]
        found: list[Constraint] = []
        for claim in claims.shared:
            if claim.is_exclusive:
                sets = {
                    other
                    for other, theirs in self._claims.items()
                    if any(each.key == claim.key for each in theirs.shared)
                }
                users = self._users(claim)
                self.cycle.claim_users += len(users)
                found.append(self._at_most(claim, 0 if users else 1, sets))
        for place, own in sorted(claims.named.items()):
            if taken := [each for each in own if each.is_exclusive and self._users(each)]:
                return [*found, self._at_most(taken[0], place, {pod_set})]
        return found

    def review(self, pod_set: PodSet, pods: Ints) -> None:
        rows = set(np.flatnonzero(pods)[:2].tolist())
        for claim in self._claims[pod_set].shared if rows else ():
            modes = set(claim.pvc.spec.access_modes)
            if modes == {"ReadWriteOnce"} and len(rows | self._users(claim)) > 1:
                self.cycle.warnings.add(
                    f"the claim {claim.name} is ReadWriteOnce, and its pods would be on several "
                    "nodes: if its volume must be attached, those of all but one node will hang"
                )

    def _users(self, claim: Claim) -> set[int]:
        """The rows of the pods that have a claim."""
        if claim.is_new:
            return set()
        pods = self.cycle.state.pods().find("claim", claim.key)
        return {row for row, _ in self.cycle.running(pods)}

    def _at_most(self, claim: Claim, most: int, sets: set[PodSet]) -> Constraint:
        reason = claim.reason("claim-in-use", "is ReadWriteOncePod, and has its pod", curable=True)
        return AtMost(most, Groups.whole(len(self.cycle.index)), reason, sets)


class AtMost(Constraint):
    """A cap on the new pods of the whole cluster."""

    domains: Groups

    def __init__(self, most: int, everywhere: Groups, reason: Reason, sets: set[PodSet]) -> None:
        self._left, self.domains, self.reason, self.moved_by = most, everywhere, reason, sets

    def allowed(self) -> Mask:
        return np.full(len(self.domains.of_rows), self._left > 0)

    def allows(self, row: int) -> bool:
        return self._left > 0

    def add(self, row: int, count: int) -> None:
        self._left -= count

    def ceilings(self) -> Ints:
        return np.array([max(self._left, 0), 0], np.int64)


def _disks(pod_set: PodSet) -> list[Volume]:
    return [each for each in pod_set.spec.volumes if each.in_tree_disk or each.iscsi or each.rbd]
