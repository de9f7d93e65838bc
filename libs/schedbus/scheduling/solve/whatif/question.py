"""`whatif`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from schedbus.kinds import NODE, POD
from schedbus.model.errors import InputError
from schedbus.model.labels import parse_selector
from schedbus.model.matcher import Matcher
from schedbus.model.waiting import Cause
from schedbus.model.whatif import MAX_NEW_NODES, LostPod, StrandedPod, WhatIf, WhatIfQuery
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.framework import AdmissionPlugin, Profile
from schedbus.scheduling.pod_set import PodSet
from schedbus.scheduling.solve.admitting import queues_among
from schedbus.scheduling.solve.copies import add_copies, node_named
from schedbus.scheduling.solve.estimate import Cluster
from schedbus.scheduling.solve.whatif import stranding
from schedbus.scheduling.solve.whatif.budgets import blocking_budgets
from schedbus.scheduling.solve.whatif.certainty import doubts_of_order
from schedbus.scheduling.solve.whatif.evictions import Evicted, drain, keeping_off
from schedbus.scheduling.solve.whatif.gangs import Gang, broken_gangs
from schedbus.scheduling.solve.whatif.limits import Limit, limits_on
from schedbus.scheduling.solve.whatif.packing import Packing, Unit
from schedbus.scheduling.solve.whatif.waiting import hopeful_work, unblocked


def whatif(query: WhatIfQuery, cluster: Cluster, budget: Budget) -> WhatIf:
    """Reservations play no part: the scheduler would not honour them."""
    before = cluster.cycle(budget, allow_stale=query.allow_stale)
    before.require(POD, NODE)
    budget.spend(4 * len(before.index) + len(before.state.objects(POD)) // 20)
    names = _drained(query, before)
    _ = before.index.zones  # A fork would work them out again each time.
    cycle, profile = before.afresh(before.state.fork()), cluster.profile
    for name, count in query.add.items():
        add_copies(cycle.state, name, count, cycle, profile)
    evicted = drain(cycle.state, names, budget)
    if names:
        profile = replace(profile, rules=[*profile.rules, keeping_off(names)])

    admission = [plugin(cycle) for plugin in profile.admission]
    limits = limits_on(list(evicted.successors), cycle, admission)
    gangs = broken_gangs(evicted, cycle)
    moving = _units(evicted, limits, gangs, admission)
    waiting = hopeful_work(cycle, profile, evicted, has_new_nodes=any(query.add.values()))
    # The scheduler's queue has the highest priorities first.
    units = sorted([*moving, *waiting], key=lambda each: -each.priority)
    packing = Packing(cycle, profile.rules)
    wanted = {each: pods for unit in units for each, pods in unit.wanted.items()}
    cycle.doubts |= doubts_of_order(wanted, packing.placement)
    packing.place(units)

    placed = {each: pods for unit in moving for each, pods in unit.placed.items()}
    stranded = _stranded(evicted, moving, limits, packing, cycle, profile)
    for_good = {f"{e.namespace}/{e.name}" for e in stranded} | {pod.key for pod in evicted.lost}
    answer = WhatIf(
        drained=len(names),
        added=sum(query.add.values()),
        displaced=sum(map(len, evicted.successors.values())),
        placed=sum(placed.values()),
        stranded=stranded,
        lost=[
            LostPod(namespace=e.metadata.namespace, name=e.metadata.name, node=e.spec.node_name)
            for e in evicted.lost
        ],
        blocked_by=list(blocking_budgets(evicted, for_good, cycle)),
        broken_gangs=[g.report(sum(placed.get(e, 0) for e in g.successors)) for g in gangs],
        unblocked=list(unblocked(waiting, before, cycle, cluster.profile)),
        exact=False,
        cluster=cluster.name,
    )
    if stranding.count_old_pods(units, [*evicted.pods, *evicted.terminating], budget):
        cycle.doubts.add(stranding.OLD_PODS)
    answer.exact, answer.inexact = not cycle.doubts, sorted(cycle.doubts)
    answer.ignored = sorted(cycle.ignored)
    answer.as_of, answer.stale = cycle.freshness()
    return answer


def _drained(query: WhatIfQuery, cycle: CycleState) -> Collection[str]:
    """Raises InputError for a query that asks nothing, or names what is not there."""
    if not (query.drain or query.drain_selector.strip() or query.add):
        raise InputError("name nodes to drain or to add")
    if min(query.add.values(), default=0) < 0 or sum(query.add.values()) > MAX_NEW_NODES:
        raise InputError(f"between 0 and {MAX_NEW_NODES} nodes can be added")
    names = {node_named(cycle.state, name).key for name in query.drain}
    if query.drain_selector.strip():
        matches = Matcher(parse_selector(query.drain_selector))
        cycle.budget.spend(2 * len(cycle.index))
        if not (
            chosen := {each.key for each in cycle.index.nodes if matches(each.metadata.labels)}
        ):
            raise InputError(f"no node has the labels {query.drain_selector[:253]!r}")
        names |= chosen
    return names


def _units(
    evicted: Evicted,
    limits: Mapping[PodSet, Limit],
    gangs: Sequence[Gang],
    admission: Sequence[AdmissionPlugin],
) -> list[Unit]:
    """The choosiest and largest go first, which tends to leave the fewest over."""
    wanted = {e: limits[e].pods if e in limits else e.replicas for e in evicted.successors}
    units = [
        Unit({each: wanted.pop(each) for each in gang.successors}, gang.needed)
        for gang in gangs
        if any(plugin.schedules(e) for plugin in queues_among(admission) for e in gang.successors)
    ]

    def demands(each: PodSet) -> tuple[object, ...]:
        spec, request = each.spec, each.request
        is_choosy = bool(
            spec.volumes or spec.resource_claims or spec.node_selector or spec.affinity
        )
        return is_choosy, len(request), request.get("cpu", 0), request.get("memory", 0)

    return units + [Unit({e: wanted[e]}) for e in sorted(wanted, key=demands, reverse=True)]


def _stranded(
    evicted: Evicted,
    moving: Sequence[Unit],
    limits: Mapping[PodSet, Limit],
    packing: Packing,
    cycle: CycleState,
    profile: Profile,
) -> list[StrandedPod]:
    causes: dict[PodSet, Cause] = {}
    if short := [unit for unit in moving if unit.placed.total() < sum(unit.wanted.values())]:
        packing.settle()
        causes = dict(stranding.causes_of(short, packing, profile.rules, cycle))
        if stranding.could_preempt(causes, packing, profile.rules):
            cycle.doubts.add(stranding.PREEMPTS)
    found = [
        StrandedPod(
            namespace=pod.metadata.namespace,
            name=pod.metadata.name,
            node=pod.spec.node_name,
            cause=causes[each] if at < allowed else limits[each].cause,
        )
        for unit in moving
        for each, allowed in unit.wanted.items()
        for at, pod in enumerate(evicted.successors[each])
        if at >= unit.placed[each]
    ]
    return sorted(found, key=lambda each: (each.namespace, each.name))
