"""A pod fits a node only if all its claims can have their devices there."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from schedbus.kinds import POD, Kind
from schedbus.kinds.admission import NAMESPACE
from schedbus.kinds.devices import (
    DEVICECLASS,
    DEVICETAINTRULE,
    RESOURCECLAIM,
    RESOURCECLAIMTEMPLATE,
    RESOURCESLICE,
)
from schedbus.model.devices import ResourceSlice
from schedbus.model.meta import Object, ObjectMeta
from schedbus.scheduling.capacity import NodeCapacity
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.framework import Constraint, Rule
from schedbus.scheduling.pod_set import PodSet
from schedbus.scheduling.rules.devices.allocator import Allocator
from schedbus.scheduling.rules.devices.claims import ClaimReader, PodClaims
from schedbus.scheduling.rules.devices.constraints import (
    Consumers,
    FirstConsumer,
    SharedPools,
    claim_is_elsewhere,
)
from schedbus.scheduling.rules.devices.evictions import Evictions
from schedbus.scheduling.rules.devices.extended import backed_resources
from schedbus.scheduling.rules.devices.plan import Plan
from schedbus.scheduling.rules.devices.quota import pod_charge
from schedbus.scheduling.rules.devices.reasons import heed, lower
from schedbus.scheduling.rules.devices.table import DeviceTable
from schedbus.scheduling.rules.devices.taints import taint_rules
from schedbus.scheduling.rules.node_selection import matching_rows
from schedbus.scheduling.state.cluster import ClusterState
from schedbus.scheduling.state.resources import ResourceTable

NO_PREEMPTION = "kube-scheduler evicts no pod for the sake of its devices"


class DynamicResources(Rule):
    kinds = (
        RESOURCESLICE,
        RESOURCECLAIM,
        RESOURCECLAIMTEMPLATE,
        DEVICECLASS,
        DEVICETAINTRULE,
        NAMESPACE,
    )
    cause = "devices"
    tables = (DeviceTable, ResourceTable)

    def __init__(self, cycle: CycleState) -> None:
        super().__init__(cycle)
        allocatable = cycle.state.table(ResourceTable).allocatable
        backed = {each: backed_resources(cycle, each, allocatable) for each in cycle.pod_sets}
        self._plans: dict[PodSet, Plan] = {}
        if not (claimants := [e for e in cycle.pod_sets if backed[e] or e.spec.resource_claims]):
            return
        evictions = Evictions(cycle.state, cycle.budget)
        if evictions.released and cycle.state.objects(POD).visible:
            cycle.doubts.add(NO_PREEMPTION)
        claims = {e: ClaimReader(cycle, e, evictions).read(backed[e]) for e in claimants}
        allocator = self._allocator(claims, evictions.table)
        self._plans = {each: Plan(allocator, own, allocatable) for each, own in claims.items()}

    def _allocator(self, claims: Mapping[PodSet, PodClaims], table: DeviceTable) -> Allocator:
        """Without sight of the slices and their use, no claim is held against a pod."""
        cycle = self.cycle
        if any(each.waiting or each.extended for each in claims.values()):
            cycle.require(DEVICETAINTRULE)
            if not cycle.require(RESOURCESLICE, RESOURCECLAIM):
                for each in claims.values():
                    each.waiting, each.extended = [], {}
        return Allocator(cycle, table, taint_rules(cycle.state, cycle.budget, cycle.ignored))

    def applies_to(self, pod_set: PodSet) -> bool:
        return pod_set in self._plans

    def limit(self, pod_set: PodSet, capacity: NodeCapacity) -> None:
        plan = self._plans[pod_set]
        if plan.claims.refusal:
            capacity.refuse(plan.claims.refusal)
            return
        for name, selector in plan.claims.confined.items():
            rows = matching_rows(self.cycle, selector.node_selector_terms)
            capacity.keep(rows, claim_is_elsewhere(name))
        if plan.claims.waiting or plan.claims.extended:
            outcomes = plan.outcomes()
            self.cycle.doubts |= heed(outcomes, capacity, self.cycle.budget)
            lower(capacity, outcomes)

    def room(self, pod_set: PodSet, row: int, wanted: int) -> int:
        return self._plans[pod_set].room(row, wanted)

    def add(self, pod_set: PodSet, row: int, count: int) -> None:
        if (plan := self._plans[pod_set]).sight is None:
            plan.take(row, count)

    def constraints(self, pod_set: PodSet) -> list[Constraint]:
        plan, size = self._plans[pod_set], len(self.cycle.index)
        found: list[Constraint] = [
            Consumers(key, openings, size, self._sharing([key]))
            for key, openings in plan.claims.openings.items()
        ]
        if keys := [each.shared_as for each in plan.claims.waiting if each.shared_as]:
            found.append(FirstConsumer(plan, keys, self._sharing(keys)))
        if plan.sight:
            found.append(SharedPools(plan, plan.sight.groups, pod_set))
        return found

    def keeps_own_count(self, pod_set: PodSet) -> bool:
        return True

    @classmethod
    def node_objects(
        cls, state: ClusterState, node: str, copy: str
    ) -> Iterator[tuple[Kind[Any], Object]]:
        for piece in state.objects(RESOURCESLICE).find("node", node):
            if piece.spec.node_name == node:
                pool = replace(piece.spec.pool, name=f"{copy}/{piece.spec.pool.name}")
                spec = replace(piece.spec, node_name=copy, pool=pool)
                yield RESOURCESLICE, ResourceSlice(ObjectMeta(f"{copy}-{piece.key}"), spec)

    def charges(self, pod_set: PodSet) -> Counter[str]:
        return pod_charge(self.cycle, pod_set, self._plans[pod_set])

    def shared_charges(self, pod_set: PodSet) -> Mapping[str, Mapping[str, int]]:
        return self._plans[pod_set].claims.charge_once

    def _sharing(self, keys: list[str]) -> set[PodSet]:
        return {each for each, plan in self._plans.items() if plan.claims.openings.keys() & keys}
