"""Whether a workload can start, and by how much it falls short if it cannot."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from schedbus.model.estimates import Estimate, EstimateQuery, Shortfall
from schedbus.scheduling.framework import MORE_MAY_FIT
from schedbus.scheduling.pod_set import Assignment, PodSet, total_request
from schedbus.scheduling.solve.evaluate import Evaluation
from schedbus.scheduling.solve.first_fit import FirstFit
from schedbus.scheduling.solve.held import HELD
from schedbus.scheduling.solve.margin import fits_in_any_order
from schedbus.scheduling.solve.sets import FIRST_FIT, placers

Pods = Mapping[PodSet, int]


def add_verdict(answer: Estimate, query: EstimateQuery, found: Evaluation) -> None:
    unit, doubts = found.unit, found.node_doubts.union(answer.inexact) - {MORE_MAY_FIT}
    sets = query.wanted_sets if query.together and query.wanted_sets is not None else 1
    first = next(iter(unit))
    has_minimum = sets == 1 and any(_least(each) < each.replicas for each in unit)
    needed = {each: (_least(each) if has_minimum else each.replicas * sets) for each in unit}
    gangs = _gang_sizes(unit) if has_minimum else {}
    if len(unit) == 1 and not first.component.exclusive:
        size = max([needed[first], *gangs.values()])
        room = min(int(found.sets.pods.sum()), found.admits(first, {}))
        needed, placed = {first: size}, {first: min(size, room)}
    elif has_minimum or (sets == 1 and not answer.replicas):
        needed, placed = _start(needed, gangs, found)
    else:
        placed = {each: size * min(answer.replicas, sets) for each, size in unit.items()}

    missing = {each: short for each, n in needed.items() if (short := n - placed[each]) > 0}
    counted = query.together and answer.replicas >= sets
    answer.fits = counted or not missing
    answer.minimum = sum(needed.values()) if has_minimum else None
    if not answer.fits:
        answer.shortfall = _shortfall(needed, missing)
    elif not doubts and (counted or len(unit) == 1):
        answer.sure = True
    elif doubts <= {FIRST_FIT, HELD} and not any(each.component.exclusive for each in unit):
        held: Counter[PodSet] = Counter()
        for each in found.cycle.earlier:
            held[each.pod_set] += each.pods
        placement = replace(found, cycle=replace(found.cycle, earlier=())).new_placement()
        answer.sure = fits_in_any_order(placement, needed, held)


def _least(pod_set: PodSet) -> int:
    minimum = pod_set.component.minimum
    return pod_set.replicas if minimum is None else min(max(minimum, 0), pod_set.replicas)


def _gang_sizes(unit: Pods) -> dict[str, int]:
    gangs = (each.component.gang for each in unit)
    return {gang.name: gang.minimum for gang in gangs if gang}


def _start(
    least: Pods, gangs: Mapping[str, int], found: Evaluation
) -> tuple[dict[PodSet, int], dict[PodSet, int]]:
    """What it needs and what found room: each set's own minimum, then any more for its gang."""
    placement, needed = found.new_placement(), dict(least)
    placed = dict.fromkeys(least, 0)
    singles = {}
    for placer in placers(placement, [FirstFit(placement, each) for each in least]):
        if isinstance(placer, FirstFit):
            pod_set = placer.pod_set
            singles[pod_set] = placer
            wanted = min(least[pod_set], found.admits(pod_set, placed))
            placed[pod_set] = placer.place_some(wanted, [])
        else:
            assignments: list[Assignment] = []
            placer.place(assignments)
            for pod_set, _, pods in assignments:
                placed[pod_set] += min(pods, found.admits(pod_set, placed))
    for name, size in gangs.items():
        members = [e for e in least if e.component.gang and e.component.gang.name == name]
        # The roomiest go first, since any member's pods will do.
        spare = sorted(singles.keys() & members, key=lambda e: (-singles[e].at_most.sum(), e.name))
        left = size - sum(needed[each] for each in members)
        for each in spare:
            wanted = min(left, each.replicas - needed[each], found.admits(each, placed))
            more = singles[each].place_some(max(wanted, 0), [])
            needed[each], placed[each], left = needed[each] + more, placed[each] + more, left - more
        for each in spare:
            more = max(min(left, each.replicas - needed[each]), 0)
            needed[each], left = needed[each] + more, left - more
    return needed, placed


def _shortfall(needed: Pods, missing: Pods) -> Shortfall:
    by_name: Counter[str] = Counter()
    for pod_set, pods in missing.items():
        by_name[pod_set.name] += pods
    return Shortfall(
        needed=sum(needed.values()),
        pods=by_name.total(),
        components=dict(by_name),
        request=total_request(missing),
    )
