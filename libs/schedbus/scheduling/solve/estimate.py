"""How many more fit, and why not more: admission, the rules and a solver put together."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np

from schedbus.kinds import NODE, POD, Kind
from schedbus.model.errors import InputError
from schedbus.model.estimates import (
    MAX_PAGE,
    MAX_REPLICAS,
    Component,
    Estimate,
    EstimateQuery,
    QuotaLimit,
)
from schedbus.model.labels import parse_selector
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.capacity import NodeCapacity
from schedbus.scheduling.cycle import CycleState, KindView
from schedbus.scheduling.framework import AdmissionPlugin, Demand, Profile
from schedbus.scheduling.pod_set import PodSet
from schedbus.scheduling.solve.count import count_replicas
from schedbus.scheduling.solve.placement import Placement
from schedbus.scheduling.solve.report import describe_nodes
from schedbus.scheduling.solve.sets import Sets, count_sets, place_set
from schedbus.scheduling.state.cluster import ClusterState

MAX_QUERY_BYTES = 256 * 1024
MAX_COMPONENTS = 64

ASSUMED = "the assumed workloads were placed first-fit"


@dataclass(frozen=True)
class Cluster:
    """What to answer from."""

    profile: Profile
    state: ClusterState
    view_of: Callable[[Kind[Any]], KindView] = lambda kind: KindView()
    name: str = ""

    def fork(self) -> "Cluster":
        """The same, and it stays so whatever happens to this one."""
        views = {kind: self.view_of(kind) for kind in self.profile.kinds}
        return replace(self, state=self.state.fork(), view_of=views.__getitem__)


def check_query(query: EstimateQuery) -> int:
    """Refuse a query that is out of bounds, before any work. Returns its size in bytes."""
    if (size := len(msgspec.json.encode(query))) > MAX_QUERY_BYTES:
        raise InputError(f"a query may have at most {MAX_QUERY_BYTES} bytes, and this has {size}")
    if len(query.components) != 1 and not query.together:
        raise InputError("a query needs exactly one component, unless `together` is set")
    if len(query.components) > MAX_COMPONENTS:
        raise InputError(f"a set may have at most {MAX_COMPONENTS} components")
    if not 0 <= query.limit <= MAX_PAGE:
        raise InputError(f"limit must be between 0 and {MAX_PAGE}")
    return size


def estimate(query: EstimateQuery, cluster: Cluster, budget: Budget | None = None) -> Estimate:
    """Raises InputError for a query that is wrong, or that takes more than the budget."""
    budget = budget or Budget()
    budget.spend(4 * check_query(query))
    selector = parse_selector(query.selector)
    cycle = CycleState(cluster.state, budget, selector, cluster.view_of, query.allow_stale)
    cycle.require(POD, NODE)
    admission = [plugin(cycle) for plugin in cluster.profile.admission]
    asked = _admit(query.components, admission, query.partial)
    assumed = [_admit(workload, admission, query.partial) for workload in query.assumed]
    coming = [each for workload in assumed for each in workload]
    unit = {each: size for each in asked if (size := each.replicas if query.together else 1)}
    if not unit and not query.partial:
        raise InputError("a set needs at least one pod, and every workload here has 0 replicas")

    cycle.pod_sets = [*coming, *unit]
    before_nodes = set(cycle.doubts)
    placement = Placement(cycle, cluster.profile.rules)
    sets = count(placement, unit, assumed)
    on_nodes, cycle.doubts = cycle.doubts, before_nodes
    charges = {each: placement.charges(each) for each in cycle.pod_sets}
    quota = _tightest(admission, Demand(unit, coming, charges))
    # Where admission refuses the first pod, it does not matter what the nodes would take.
    doubts = cycle.doubts if quota and not quota.replicas else cycle.doubts | on_nodes

    views = [view for view in cycle.read.values() if view.watched and not view.absent]
    times = [view.as_of for view in views if view.as_of]
    answer = Estimate(
        replicas=min(sets.whole, quota.replicas) if quota else sets.whole,
        exact=not doubts,
        inexact=sorted(doubts),
        wanted=None if query.together else query.components[0].replicas,
        request=_request(unit),
        nodes={},
        limited_by={},
        excluded={},
        fit_on_nodes=sets.whole,
        quota=quota,
        ignored=sorted(cycle.ignored.union(query.ignored)),
        cluster=cluster.name,
        as_of=min(times) if times and len(times) == len(views) else None,
        stale=any(view.problem for view in views),
    )
    if unit:
        describe_nodes(answer, query, cycle.index.names, sets)
    return answer


def count(
    placement: Placement, unit: Mapping[PodSet, int], assumed: Sequence[Sequence[PodSet]] = ()
) -> Sets:
    """`unit` has the pods of each set that count as one. The assumed workloads go first."""
    for workload in assumed:
        place_set(placement, workload)
        placement.cycle.doubts.add(ASSUMED)
    if len(unit) > 1:
        return count_sets(placement, list(unit))
    if not unit:
        size = len(placement.cycle.index)
        return Sets(MAX_REPLICAS if size else 0, np.zeros(size, np.int64), NodeCapacity(size))
    [(pod_set, size)] = unit.items()
    capacity = count_replicas(placement, pod_set)
    return Sets(min(int(capacity.counts.sum()) // size, MAX_REPLICAS), capacity.counts, capacity)


def _admit(
    components: Sequence[Component], admission: Sequence[AdmissionPlugin], partial: bool
) -> list[PodSet]:
    pod_sets = [PodSet.of(each, partial=partial) for each in components]
    for plugin in admission:
        pod_sets = [plugin.admit(each) for each in pod_sets]
    return pod_sets


def _tightest(admission: Sequence[AdmissionPlugin], demand: Demand) -> QuotaLimit | None:
    ceilings = [ceiling for plugin in admission if (ceiling := plugin.ceiling(demand))]
    return min(ceilings, key=lambda each: each.replicas, default=None)


def _request(unit: Mapping[PodSet, int]) -> dict[str, int]:
    request: Counter[str] = Counter()
    for pod_set, size in unit.items():
        request.update({name: amount * size for name, amount in pod_set.request.items()})
    return dict(request)
