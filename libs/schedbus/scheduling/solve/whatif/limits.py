"""The quotas and queues that would not take a pod's successor."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from schedbus.model.waiting import Cause
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.framework import AdmissionPlugin, Demand
from schedbus.scheduling.pod_set import PodSet
from schedbus.scheduling.solve.admitting import queues_among

SHARED_LIMIT = "a quota or queue takes only some of the pods, so which ones depends on their order"


class Limit(NamedTuple):
    pods: int
    cause: Cause


def limits_on(
    pod_sets: Sequence[PodSet], cycle: CycleState, admission: Sequence[AdmissionPlugin]
) -> dict[PodSet, Limit]:
    """For the sets of which not all pods are let in. The state must be without the old pods."""

    def quota(unit: dict[PodSet, int], going: Sequence[PodSet]) -> Iterator[Limit]:
        # A quota's usage still has the old pods, so it matters only once it is overdrawn.
        refunds = [each.with_replicas(-each.replicas) for each in going]
        demand = Demand(unit, refunds, {each: {} for each in (*unit, *refunds)})
        for each in filter(None, (plugin.ceiling(demand) for plugin in admission)):
            message = f"Its successor is refused by {each.resource} in {each.name}: {each.reason}."
            remedy = f"Raise {each.resource} in {each.name}."
            yield Limit(each.replicas, Cause(code="quota", message=message, remedy=remedy))

    def queue(unit: dict[PodSet, int], _going: Sequence[PodSet]) -> Iterator[Limit]:
        demand = Demand(unit, (), {each: {} for each in unit})
        for each in filter(
            None, (plugin.queue_limit(demand) for plugin in queues_among(admission))
        ):
            line = f"{each.resource}: {each.reason}" if each.resource else each.reason
            message = f"The queue {each.name} would not take its successor ({line})."
            yield Limit(each.replicas, Cause(code="queue", message=message))

    by_namespace: dict[str, list[PodSet]] = {}
    for each in pod_sets:
        by_namespace.setdefault(each.namespace, []).append(each)
    found = _short(queue, pod_sets, cycle)
    for group in by_namespace.values():
        for each, limit in _short(quota, group, cycle).items():
            found[each] = min(limit, found.get(each, limit), key=lambda one: one.pods)
    return found


def _short(
    limits: Callable[[dict[PodSet, int], Sequence[PodSet]], Iterator[Limit]],
    group: Sequence[PodSet],
    cycle: CycleState,
) -> dict[PodSet, Limit]:
    if all(each.pods for each in limits({each: each.replicas for each in group}, group)):
        return {}
    if len(group) > 1:
        cycle.doubts.add(SHARED_LIMIT)
    cycle.budget.spend(10 * len(group) ** 2)
    tightest = {
        e: min(limits({e: 1}, group), key=lambda one: one.pods, default=None) for e in group
    }
    return {each: limit for each, limit in tightest.items() if limit and limit.pods < each.replicas}
