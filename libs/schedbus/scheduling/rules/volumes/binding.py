"""A pod runs only where each of its claims has, or can get, a volume."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from msgspec.structs import replace

from schedbus.kinds import Kind
from schedbus.kinds.storage import CSIDRIVER, CSINODE, CSISTORAGECAPACITY
from schedbus.model.meta import LabelSelector, Object, ObjectMeta
from schedbus.scheduling.capacity import NodeCapacity, Reason
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.framework import Constraint, Rule
from schedbus.scheduling.pod_set import Assignment, PodSet
from schedbus.scheduling.rules.volumes.binder import CAPACITY_USED, Binder
from schedbus.scheduling.rules.volumes.claims import (
    CLAIM_KINDS,
    RULE,
    Claim,
    PodClaims,
    claim_reason,
    claims_by_set,
)
from schedbus.scheduling.rules.volumes.constraints import (
    CAPACITY,
    Binding,
    OrdinalBinding,
    OwnBinding,
    SharedBinding,
)
from schedbus.scheduling.rules.volumes.topology import NodeSet, as_set, rows_in
from schedbus.scheduling.state.cluster import ClusterState
from schedbus.scheduling.state.nodes import Ints


class VolumeBinding(Rule):
    """kube-scheduler's VolumeBinding and VolumeZone."""

    needs_volumes = True
    cause = RULE
    kinds = (*CLAIM_KINDS, CSIDRIVER, CSINODE, CSISTORAGECAPACITY)

    def __init__(self, cycle: CycleState) -> None:
        super().__init__(cycle)
        self._claims = claims_by_set(cycle, cycle.pod_sets)
        self._binder = Binder(cycle)
        self._bindings: dict[PodSet, Binding] = {}
        self._roomy: dict[PodSet, NodeSet] = {}
        """The nodes that had room, if no claim were in the way."""
        self._usable: dict[PodSet, NodeSet] = {}
        """The nodes that had room for a first pod."""

    def applies_to(self, pod_set: PodSet) -> bool:
        return pod_set in self._claims

    def limit(self, pod_set: PodSet, capacity: NodeCapacity) -> None:
        claims = self._claims[pod_set]
        for name in claims.missing:
            capacity.refuse(claim_reason(name, "claim-missing", "does not exist"))
        self._roomy.setdefault(pod_set, as_set(capacity.counts > 0))
        common = claims.shared + ([] if claims.named else claims.fresh)
        groups = self._binder.alike(common)
        numbers: dict[Reason, int] = {}
        choices = np.array(
            [
                numbers.setdefault(plan, len(numbers)) if isinstance(plan, Reason) else -1
                for plan in (self._binder.plan(common, row) for row in groups.first_rows)
            ],
            np.int64,
        )[groups.of_rows]
        had_room = np.unique(choices[capacity.counts > 0]).tolist()
        if any(why.code == CAPACITY_USED and at in had_room for why, at in numbers.items()):
            self.cycle.doubts.add(CAPACITY)
        refused = np.flatnonzero(choices >= 0)
        capacity.exclude(refused, choices[refused], list(numbers))
        self._usable.setdefault(pod_set, as_set(capacity.counts > 0))

    def repeats(self, assignments: Sequence[Assignment], most: int) -> int:
        return most

    def constraints(self, pod_set: PodSet) -> list[Constraint]:
        claims, supply = self._claims[pod_set], self._binder.supply
        shared = self._bound_by_first_pod(claims)
        runs_out = any(supply(each).runs_out for each in claims.fresh)
        kind: type[Binding]
        if shared:
            kind = Binding if claims.named or runs_out else SharedBinding
        elif claims.named or runs_out:
            kind = OrdinalBinding if claims.named else OwnBinding
        else:
            return []
        self._bindings[pod_set] = kind(self._binder, pod_set, claims, shared)
        return [self._bindings[pod_set]]

    def keeps_own_count(self, pod_set: PodSet) -> bool:
        return not all(self._binder.supply(each).settled for each in self._claims[pod_set].every())

    @classmethod
    def node_objects(
        cls, state: ClusterState, node: str, copy: str
    ) -> Iterator[tuple[Kind[Any], Object]]:
        """Its drivers, and as much capacity as it has left. Its local volumes stay its own."""
        if drivers := state.objects(CSINODE).get(node):
            yield CSINODE, replace(drivers, metadata=ObjectMeta(copy))
        for each in state.objects(CSISTORAGECAPACITY).find("value", node):
            labels = each.node_topology.match_labels if each.node_topology else {}
            topology = LabelSelector({k: copy if v == node else v for k, v in labels.items()})
            meta = ObjectMeta(f"{copy}-{each.metadata.name}", each.metadata.namespace)
            yield CSISTORAGECAPACITY, replace(each, metadata=meta, node_topology=topology)

    def review(self, pod_set: PodSet, pods: Ints) -> None:
        claims, doubts = self._claims[pod_set], self.cycle.doubts
        if binding := self._bindings.get(pod_set):
            binding.review(pods)
        unbound = [each for each in claims.every() if not self._binder.supply(each).settled]
        if self._usable.get(pod_set) and self._compete_unevenly(unbound):
            doubts.add("claims that ask for different things compete for the same volumes")
        for claim in unbound if pods.any() else ():
            if not (claim.waits_for_pod or claim.pvc.spec.volume_name):
                doubts.add(
                    f"the claim {claim.name} will be bound at once, with no regard to its pod"
                )
        provisioned = [each for each in unbound if each.selected_node]
        provisioned += self._bound_by_first_pod(claims) if pods.any() else ()
        for claim in provisioned:
            if claim.waits_for_pod and not self._reach_is_known(claim, pod_set):
                doubts.add(
                    f"the provisioner of the claim {claim.name} decides which nodes can reach it"
                )

    def _bound_by_first_pod(self, claims: PodClaims) -> list[Claim]:
        if any(each.is_exclusive for each in claims.shared):
            return []  # There is no second pod.
        return [each for each in claims.shared if not self._binder.supply(each).settled]

    def _reach_is_known(self, claim: Claim, pod_set: PodSet) -> bool:
        """Whether a volume made for the first pod would open just the nodes open to that pod.

        It may reach fewer. Or more: topologies and capacity only limit where it is made.
        """
        supply, roomy = self._binder.supply(claim), self._roomy.get(pod_set, 0)
        if claim.selected_node and not supply.provisionable:
            return not roomy  # The provisioner will give up, and the scheduler choose again.
        usable = self._usable.get(pod_set, 0)
        made_for = supply.provisionable if claim.selected_node else supply.provisionable & usable
        return all(
            supply.segments[row] & roomy == usable
            if row in supply.segments
            else roomy in (0, 1 << row)
            for row in rows_in(made_for)
        )

    def _compete_unevenly(self, claims: Sequence[Claim]) -> bool:
        """Which of two volumes of one size a claim gets is arbitrary, and another may need it."""
        drawing = [each for each in claims if self._binder.supply(each).pools]
        self.cycle.budget.spend(len(drawing) ** 2)
        return any(
            one.class_name == other.class_name
            and (one.pvc.spec.selector, one.pvc.spec.access_modes)
            != (other.pvc.spec.selector, other.pvc.spec.access_modes)
            for one, other in combinations(drawing, 2)
        )
