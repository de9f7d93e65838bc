"""How many more fit, and why not more: the rules put together."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import msgspec
import numpy as np

from schedbus.model.errors import InputError
from schedbus.model.estimates import MAX_PAGE, MAX_REPLICAS, Component, Estimate, EstimateQuery
from schedbus.model.labels import parse_selector
from schedbus.model.pod import Pod
from schedbus.model.quota import ResourceQuota
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.placement import Placement
from schedbus.scheduling.quota import tightest_quota
from schedbus.scheduling.replicas import count_replicas
from schedbus.scheduling.rooms import Rooms
from schedbus.scheduling.scene import Scene
from schedbus.scheduling.sets import Sets, count_sets, place_set
from schedbus.scheduling.shape import Shape, looks_at_pods
from schedbus.scheduling.table import NodeTable

MAX_QUERY_BYTES = 256 * 1024
MAX_COMPONENTS = 64

ASSUMED = "the assumed workloads were placed first-fit"


@dataclass(frozen=True)
class Cluster:
    """The state to answer from."""

    table: NodeTable
    as_of: datetime | None
    stale: bool = False
    name: str = ""
    quotas: Sequence[ResourceQuota] = ()
    """At least those of the query's namespaces."""
    pods: Mapping[str, Sequence[Pod]] = field(default_factory=dict)
    """The bound pods of each node, if the query `needs_all_pods`."""
    ignored: Sequence[str] = ()
    """What may apply, and is missing from this state."""
    doubts: Sequence[str] = ()
    """Why no answer from this state is exact."""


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


def needs_all_pods(query: EstimateQuery) -> bool:
    return any(looks_at_pods(each.template.spec) for each in _every_component(query))


def namespaces_of(query: EstimateQuery) -> set[str]:
    """Those whose quotas can limit the answer."""
    return {each.namespace or "default" for each in query.components}


def estimate(query: EstimateQuery, cluster: Cluster, budget: Budget | None = None) -> Estimate:
    """Raises InputError for a query that is wrong, or that takes more than the budget."""
    budget = budget or Budget()
    budget.spend(4 * check_query(query))
    shapes = [Shape.of(each, partial=query.partial) for each in query.components]
    assumed = [[Shape.of(each, partial=query.partial) for each in one] for one in query.assumed]
    coming = [shape for workload in assumed for shape in workload]
    unit = {shape: shape.replicas if query.together else 1 for shape in shapes}
    unit = {shape: size for shape, size in unit.items() if size}
    if not unit and not query.partial:
        raise InputError("a set needs at least one pod, and every workload here has 0 replicas")

    selector = parse_selector(query.selector)
    scene = Scene(cluster.table, cluster.pods, [*coming, *unit], selector, budget)
    placement = Placement(scene)
    for workload in assumed:
        place_set(placement, workload)
        scene.doubts.add(ASSUMED)
    sets = _count(placement, unit)

    budget.spend(30 * len(cluster.quotas) * len(scene.shapes))
    quota, quota_doubts = tightest_quota(cluster.quotas, unit, coming)
    # Where admission refuses the first pod, it does not matter what the nodes would take.
    doubts = quota_doubts if quota and not quota.replicas else scene.doubts | quota_doubts
    doubts = doubts.union(cluster.doubts)
    unmodelled = {text for shape in unit for text in shape.unmodelled}
    request: Counter[str] = Counter()
    for shape, size in unit.items():
        request.update({name: amount * size for name, amount in shape.request.items()})
    limited_by, excluded = sets.obstacles.tally(sets.pods > 0) if unit else ({}, {})
    answer = Estimate(
        replicas=min(sets.whole, quota.replicas) if quota else sets.whole,
        exact=not doubts,
        inexact=sorted(doubts),
        wanted=None if query.together else query.components[0].replicas,
        request=dict(request),
        nodes={},
        limited_by=limited_by,
        excluded=excluded,
        fit_on_nodes=sets.whole,
        quota=quota,
        ignored=sorted(unmodelled.union(query.ignored, cluster.ignored)),
        cluster=cluster.name,
        as_of=cluster.as_of,
        stale=cluster.stale,
    )
    _list_nodes(answer, query, cluster.table.layout.names, sets)
    return answer


def _count(placement: Placement, unit: Mapping[Shape, int]) -> Sets:
    """`unit` has the pods of each shape that count as one."""
    if len(unit) > 1:
        return count_sets(placement, list(unit))
    if not unit:
        rooms = Rooms(len(placement.scene.table.layout))
        return Sets(MAX_REPLICAS if len(rooms.counts) else 0, np.zeros_like(rooms.counts), rooms)
    [(shape, size)] = unit.items()
    rooms = count_replicas(placement, shape)
    return Sets(min(int(rooms.counts.sum()) // size, MAX_REPLICAS), rooms.counts, rooms)


def _list_nodes(answer: Estimate, query: EstimateQuery, names: Sequence[str], sets: Sets) -> None:
    start = bisect_right(names, query.after)
    rows = start + np.flatnonzero(sets.pods[start:] > 0)
    page = rows[: query.limit]
    listed = [names[row] for row in page.tolist()]
    limits = [reason.limit for reason in sets.obstacles.reasons]
    causes = sets.obstacles.causes[page].tolist()
    answer.nodes = dict(zip(listed, sets.pods[page].tolist(), strict=True))
    answer.node_limits = dict(zip(listed, map(limits.__getitem__, causes), strict=True))
    answer.next = listed[-1] if listed and len(rows) > len(page) else None


def _every_component(query: EstimateQuery) -> Iterator[Component]:
    yield from query.components
    for workload in query.assumed:
        yield from workload
