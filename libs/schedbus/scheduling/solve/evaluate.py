"""One pass over a query: admission, the rules, a solver, and the quotas and queues."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from schedbus.kinds import NODE, POD
from schedbus.model.errors import InputError
from schedbus.model.estimates import (
    MAX_REPLICAS,
    AdmissionRefusal,
    EstimateQuery,
    QuotaLimit,
)
from schedbus.model.queues import QueueLimit
from schedbus.scheduling.capacity import NodeCapacity
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.framework import AdmissionPlugin, Demand, Profile
from schedbus.scheduling.holds import Hold
from schedbus.scheduling.memo import cached_property
from schedbus.scheduling.pod_set import PodSet
from schedbus.scheduling.solve.admitting import admit, queues_among
from schedbus.scheduling.solve.count import count_replicas
from schedbus.scheduling.solve.held import (
    HELD,
    assignments_of,
    bear_on,
    charges_of_like,
    place_holds,
    uncharged,
)
from schedbus.scheduling.solve.placement import Placement
from schedbus.scheduling.solve.sets import Sets, count_sets, place_set

ASSUMED = "the assumed workloads were placed first-fit"


@dataclass
class Evaluation:
    cycle: CycleState
    placement: Placement
    """Used up: it may hold the pods that were counted."""
    unit: Mapping[PodSet, int]
    """The admitted pods of each set that count as one."""
    sets: Sets
    quota: QuotaLimit | None
    refusal: AdmissionRefusal | None
    doubts: set[str]
    node_doubts: set[str]
    """Why the count before quotas is not exact."""
    profile: Profile
    assumed: Sequence[Sequence[PodSet]]
    demand: Demand
    admission: Sequence[AdmissionPlugin]
    queue: QueueLimit | None = None

    @cached_property
    def replicas(self) -> int:
        if self.refusal:
            return 0
        return min([self.sets.whole, *(each.replicas for each in (self.quota, self.queue) if each)])

    @property
    def has_own_scheduler(self) -> bool:
        return any(
            each.schedules(pods) for each in queues_among(self.admission) for pods in self.unit
        )

    def new_placement(self) -> Placement:
        """As it was before any of the pods were counted."""
        placement = Placement(replace(self.cycle, doubts=set()), self.profile.rules)
        for workload in self.assumed:
            place_set(placement, workload)
        return placement

    def admits(self, pod_set: PodSet, after: Mapping[PodSet, int]) -> int:
        """How many of these pods admission and their queue let in, once those others are in."""
        queues = queues_among(self.admission) if self.queue else []
        limits = (each.queue_admits(self.demand, pod_set, after) for each in queues)
        return min([self._quota_admits(pod_set, after), *limits])

    def _quota_admits(self, pod_set: PodSet, after: Mapping[PodSet, int]) -> int:
        if pod_set.refusal or not self.quota:
            return 0 if pod_set.refusal else MAX_REPLICAS
        if self.unit == {pod_set: 1} and not any(after.values()):
            return self.quota.replicas
        coming, charges = self.demand.coming, self.demand.charges
        earlier = {each.with_replicas(pods): charges[each] for each, pods in after.items() if pods}
        demand = Demand(
            {pod_set: 1}, [*coming, *earlier], {**charges, **earlier}, self.demand.shared
        )
        quota = _tightest(self.admission, demand)
        return quota.replicas if quota else MAX_REPLICAS


def evaluate(
    query: EstimateQuery, profile: Profile, cycle: CycleState, holds: Sequence[Hold] = ()
) -> Evaluation:
    """`cycle` must be a new one."""
    cycle.require(POD, NODE)
    admission = [plugin(cycle) for plugin in profile.admission]
    asked = admit(query.components, admission, partial=query.partial)
    assumed = [admit(workload, admission, partial=query.partial) for workload in query.assumed]
    coming = [each for workload in assumed for each in workload]
    unit = {each: size for each in asked if (size := each.replicas if query.together else 1)}
    if not unit and not query.partial:
        raise InputError("a set needs at least one pod, and every workload here has 0 replicas")

    held, cycle.earlier = [], ()
    if holds:
        own = {each.reservation for each in asked}
        held = place_holds(
            [each for each in holds if each.key not in own], cycle, profile, admission
        )
        cycle.earlier = assignments_of(held)
    cycle.consider([*coming, *unit])
    of_admission = set(cycle.doubts)
    placement = Placement(cycle, profile.rules)
    if cycle.earlier and bear_on(held, placement, unit):
        cycle.doubts.add(HELD)
    sets = count(placement, unit, assumed)
    placement.review(unit, sets.pods)
    of_nodes, cycle.doubts = cycle.doubts, of_admission
    charges: dict[PodSet, Mapping[str, int]] = {
        each: placement.charges(each) for each in cycle.pod_sets
    }
    for each in uncharged(held, cycle):
        coming.append(each)
        charges[each] = charges_of_like(each, charges)
    demand = Demand(unit, coming, charges, placement.shared_charges())
    quota = _tightest(admission, demand)
    limits = filter(None, (each.queue_limit(demand) for each in queues_among(admission)))
    queue = min(limits, key=lambda each: each.replicas, default=None)
    refusal = next((each.refusal for each in unit if each.refusal), None)
    # Where admission refuses the first pod, it does not matter what the nodes would take.
    refused = refusal or (quota and not quota.replicas)
    doubts = cycle.doubts if refused else cycle.doubts | of_nodes
    return Evaluation(
        cycle,
        placement,
        unit,
        sets,
        quota,
        refusal,
        doubts,
        of_nodes,
        profile,
        assumed,
        demand,
        admission,
        queue,
    )


def count(
    placement: Placement, unit: Mapping[PodSet, int], assumed: Sequence[Sequence[PodSet]] = ()
) -> Sets:
    """The assumed workloads go first."""
    for workload in assumed:
        place_set(placement, workload)
        placement.cycle.doubts.add(ASSUMED)
    if len(unit) > 1 or any(each.component.exclusive for each in unit):
        return count_sets(placement, list(unit))
    if not unit:
        size = len(placement.cycle.index)
        return Sets(MAX_REPLICAS if size else 0, np.zeros(size, np.int64), NodeCapacity(size))
    [(pod_set, size)] = unit.items()
    capacity = count_replicas(placement, pod_set)
    return Sets(min(int(capacity.counts.sum()) // size, MAX_REPLICAS), capacity.counts, capacity)


def _tightest(admission: Sequence[AdmissionPlugin], demand: Demand) -> QuotaLimit | None:
    ceilings = [ceiling for plugin in admission if (ceiling := plugin.ceiling(demand))]
    return min(ceilings, key=lambda each: each.replicas, default=None)
