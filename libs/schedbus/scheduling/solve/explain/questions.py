"""`pending` and `why`."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import structs

from schedbus.model.errors import InputError
from schedbus.model.pod import Pod
from schedbus.model.waiting import (
    CAUSE_CODES,
    Cause,
    Explanation,
    Pending,
    PendingQuery,
    WaitingItem,
    WhyQuery,
)
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.solve.estimate import Cluster
from schedbus.scheduling.solve.explain.backlog import Backlog, Entry
from schedbus.scheduling.solve.explain.item import describe, explain, in_order
from schedbus.scheduling.solve.explain.target import Target
from schedbus.scheduling.solve.held import HeldRoom, place_holds

MAX_LIMIT = 5000
_ITEM_STEPS = 1_000_000
"""The most that one item of a listing may take."""
_ITEM_OVERHEAD = 400
_PAGE_STEPS = 3_000_000
_MOST_PARTS = 32


def pending(query: PendingQuery, cluster: Cluster, budget: Budget) -> Pending:
    """One page. Remedies name no pods to move: `why` does that."""
    if not 1 <= query.limit <= MAX_LIMIT:
        raise InputError(f"limit must be between 1 and {MAX_LIMIT}")
    cycle = cluster.cycle(budget, allow_stale=query.allow_stale)
    found = Backlog(cycle, cluster.profile, query.namespace).entries()
    answer = Pending(items=[], cluster=cluster.name, as_of=None, stale=False)
    answer.ignored = sorted(cycle.ignored)
    entries = {entry.cursor: entry for entry in found}
    cursors = sorted(entries)
    cursors = cursors[bisect_right(cursors, query.after) :]
    held = _held(cycle, cluster) if cursors else ()
    for cursor in cursors[: query.limit]:
        answer.items.append(_listed(entries[cursor], cycle, cluster, held))
        if budget.spent > _PAGE_STEPS:
            break
    answer.next = cursors[len(answer.items) - 1] if len(answer.items) < len(cursors) else None
    answer.as_of, answer.stale = cycle.freshness()
    return answer


def _held(cycle: CycleState, cluster: Cluster) -> list[HeldRoom]:
    holds = cluster.holds_in_force(cycle)
    return place_holds(holds, cycle, cluster.profile) if holds else []


def _listed(
    entry: Entry, listing: CycleState, cluster: Cluster, held: Sequence[HeldRoom]
) -> WaitingItem:
    """One piece of work that is unreadable, or too costly, must not fail the list."""
    listing.budget.spend(_ITEM_OVERHEAD)
    with listing.budget.part(_ITEM_STEPS) as budget:
        try:
            return _explained(entry, listing, cluster, budget, held, name_pods=False)
        except InputError as error:
            unexamined = Cause(code="none", message=f"We could not examine it: {error}.")
            return structs.replace(describe(entry, [unexamined]), ignored=["all of its rules"])


def why(
    query: WhyQuery, cluster: Cluster, budget: Budget, bound: Pod | None = None
) -> Explanation | None:
    """None if nothing is known of that name. `bound` is the pod of that name, if it has a node."""
    cycle, target = cluster.cycle(budget, allow_stale=query.allow_stale), Target(query)
    backlog = Backlog(cycle, cluster.profile, query.namespace)
    if bound:
        answer = target.placed(bound)
    elif entries := target.entries(backlog):
        parts, held = entries[:_MOST_PARTS], _held(cycle, cluster)
        items = [_explained(each, cycle, cluster, budget, held, name_pods=True) for each in parts]
        item = items[0] if len(entries) == 1 else _as_one(target, items, entries[_MOST_PARTS:])
        answer = Explanation(**structs.asdict(item))
    elif (at_rest := target.at_rest(cycle, cluster.profile)) is not None:
        answer = at_rest
    else:
        return None
    answer.cluster = cluster.name
    answer.as_of, answer.stale = cycle.freshness()
    return answer


def _as_one(target: Target, items: list[WaitingItem], rest: Sequence[Entry]) -> WaitingItem:
    """An operator's job may wait as several Jobs or StatefulSets."""
    items.sort(key=lambda each: CAUSE_CODES.index(each.cause.code))
    cause, *others = in_order(_causes_by_name(items))
    whole = [*items, *(describe(each, [cause]) for each in rest)]
    request: Counter[str] = Counter()
    for each in items:
        request.update(each.request)
    ignored = {text for each in items for text in each.ignored}
    return structs.replace(
        items[0],
        kind=target.kind,
        name=target.name,
        pods=sum(each.pods for each in whole),
        since=min((each.since for each in whole if each.since), default=None),
        cause=cause,
        others=[each for each in others if each.code != "none"],
        request=dict(request),
        ignored=sorted(ignored) + [f"{len(rest)} more of its parts"] * bool(rest),
    )


def _causes_by_name(items: Sequence[WaitingItem]) -> Iterator[Cause]:
    for item in items:
        for each in (item.cause, *item.others):
            yield structs.replace(each, message=f"{item.kind} {item.name}: {each.message}")


def _explained(
    entry: Entry,
    question: CycleState,
    cluster: Cluster,
    budget: Budget,
    held: Sequence[HeldRoom],
    *,
    name_pods: bool,
) -> WaitingItem:
    """With a cycle of its own, so that it names only what was ignored of this work."""
    cycle = cluster.cycle(budget, allow_stale=question.allow_stale)
    item = explain(entry, cycle, cluster.profile, name_pods=name_pods, held=held)
    question.read |= cycle.read
    return item
