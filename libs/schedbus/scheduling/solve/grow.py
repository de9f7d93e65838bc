"""The fewest more nodes of one kind with which a workload fits."""

from bisect import bisect_left
from dataclasses import replace
from functools import cache

from msgspec import structs

from schedbus.model.estimates import Estimate, EstimateQuery, Growth
from schedbus.model.whatif import MAX_NEW_NODES
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.solve.copies import add_copies, node_named
from schedbus.scheduling.solve.estimate import Cluster, estimate


def estimate_with_growth(query: EstimateQuery, cluster: Cluster, budget: Budget) -> Estimate:
    """As `estimate`, and it also heeds the query's `grow`."""
    answer = estimate(query, cluster, budget)
    if not query.grow:
        return answer
    node_named(cluster.state, query.grow)
    cycle = cluster.cycle(budget, allow_stale=query.allow_stale)

    @cache
    def with_more(count: int) -> Estimate:
        if not count:
            return answer
        budget.spend(4 * len(cycle.index))
        state = cluster.state.fork()
        add_copies(state, query.grow, count, cycle, cluster.profile)
        return estimate(structs.replace(query, limit=0), replace(cluster, state=state), budget)

    too_few, tried = -1, 0
    while not with_more(tried).fits and _may_help(tried, answer, with_more(tried)):
        too_few, tried = tried, min(max(2 * tried, 1), MAX_NEW_NODES)
    last = with_more(tried)
    if last.fits:
        needed = bisect_left(range(tried), True, too_few + 1, key=lambda n: bool(with_more(n).fits))
        exact = with_more(needed).sure and (not needed or with_more(needed - 1).exact)
        answer.nodes_needed, answer.growth = needed, Growth(node=query.grow, exact=exact)
    else:
        answer.growth = Growth(node=query.grow, exact=last.exact, reason=_why_not(answer, last))
    answer.ignored = sorted({*answer.ignored, *last.ignored, *cycle.ignored})
    return answer


def _may_help(tried: int, now: Estimate, grown: Estimate) -> bool:
    """A node for each pod is the most that nodes can do. A queue's share may grow further."""
    if grown.refusal or grown.shortfall is None or tried >= MAX_NEW_NODES:
        return False
    queue_grows = now.queue and grown.queue and grown.queue.replicas > now.queue.replicas
    return tried < grown.shortfall.needed or bool(queue_grows and _is_held_by_queue(grown))


def _is_held_by_queue(answer: Estimate) -> bool:
    return answer.queue is not None and answer.queue.replicas < answer.fit_on_nodes


def _why_not(now: Estimate, grown: Estimate) -> str:
    if grown.refusal:
        return f"its pods are refused: {grown.refusal.reason}"
    if (quota := grown.quota) and quota.replicas == grown.replicas < grown.fit_on_nodes:
        return f"the quota {quota.name} admits {quota.replicas} ({quota.resource}: {quota.reason})"
    if (queue := grown.queue) and _is_held_by_queue(grown):
        return f"the queue {queue.name} admits {queue.replicas} ({queue.reason})"
    if grown.shortfall and grown.shortfall.needed > MAX_NEW_NODES and grown.replicas > now.replicas:
        return f"it would take more than {MAX_NEW_NODES}"
    gained = {
        phrase: nodes - now.excluded.get(phrase, 0) for phrase, nodes in grown.excluded.items()
    }
    if commonest := max(
        (each for each in gained if gained[each] > 0), key=gained.__getitem__, default=""
    ):
        further = " further" if grown.fit_on_nodes > now.fit_on_nodes else ""
        return f"a{further} node like it takes no pod: {commonest}"
    return f"its pods are limited by {next(iter(grown.limited_by), 'their own rules')}"
