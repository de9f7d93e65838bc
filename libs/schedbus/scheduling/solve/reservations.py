"""Lists reservations, and decides whether a new one may be granted.

No lock is needed. A Lease is judged beside all that are granted and all that were created before
it, so of any two that ask at once, the later one counts the earlier.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from schedbus.kinds import NODE, POD
from schedbus.kinds.reservations import RESERVATION
from schedbus.model.errors import InputError, NotReadyError
from schedbus.model.estimates import Estimate, EstimateQuery
from schedbus.model.meta import object_key
from schedbus.model.reservations import (
    Reservable,
    ReservableQuery,
    Reservation,
    Reservations,
    ReservationsQuery,
    lease_name,
)
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.holds import Hold, holds_in
from schedbus.scheduling.pod_set import PodSet, total_request
from schedbus.scheduling.solve.estimate import Cluster, estimate
from schedbus.scheduling.solve.held import HeldRoom, place_holds

_MOST_EXPIRED = 20


def list_reservations(query: ReservationsQuery, cluster: Cluster, budget: Budget) -> Reservations:
    cycle = _cycle(cluster, budget, allow_stale=query.allow_stale)
    holds = holds_in(cluster.state, cluster.now())
    rooms = place_holds([e for e in holds if e.lease.is_granted], cycle, cluster.profile)
    short = {each.hold.key: each.short for each in rooms}
    items = [
        _described(each, short.get(each.key, 0))
        for each in sorted(holds, key=lambda each: each.key)
        if query.namespace in ("", each.lease.metadata.namespace) and each.key > query.after
    ]
    as_of, stale = cycle.freshness()
    return Reservations(items=items, cluster=cluster.name, as_of=as_of, stale=stale)


def _described(hold: Hold, short: int) -> Reservation:
    state: Literal["deciding", "held", "bound", "unreadable"] = "unreadable"
    if hold.pods:
        state = "deciding" if not hold.lease.is_granted else "held" if hold.unbound else "bound"
    return Reservation(
        namespace=hold.lease.metadata.namespace,
        id=hold.lease.id,
        state=state,
        pods=hold.pods,
        bound=hold.pods - hold.unbound,
        short=short,
        request=total_request({PodSet.of(e): e.replicas for e in hold.components if e.replicas}),
        expires=hold.ends,
    )


def judge(query: ReservableQuery, cluster: Cluster, budget: Budget) -> Reservable:
    cycle, now = _cycle(cluster, budget), cluster.now()
    leases = cluster.state.objects(RESERVATION)
    lease = leases.get(object_key(query.namespace, lease_name(query.id)))
    if lease is None or lease.metadata.uid != query.uid:
        return Reservable(verdict="unseen")
    holds = holds_in(cluster.state, now)
    if (own := next((each for each in holds if each.lease is lease), None)) is None:
        return Reservable(verdict="expired")
    answer = Reservable(verdict="held", seconds_left=(own.ends - now).total_seconds())
    if lease.is_granted:
        over = (e for e in leases.values() if e.ends and e.ends <= now)
        nearby = [e.metadata for e in over if e.metadata.namespace == query.namespace]
        answer.expired = {each.name: each.uid for each in nearby[:_MOST_EXPIRED]}
        return answer
    if not own.pods:
        raise InputError(f"the Lease of reservation {own.key} does not describe any pods")
    answer.verdict = "undecided"
    # A stream keeps only each object's last event, so a reader may briefly lack an earlier Lease.
    if not cycle.view_of(RESERVATION).is_whole:
        return answer
    before = holds[: holds.index(own)]
    answer.estimate, answer.reason = _objection(own, before, cluster, budget)
    granted = [each for each in before if each.lease.is_granted]
    if not answer.reason:
        answer.verdict = "fits"
    elif granted == before:
        answer.verdict = "refused"
    else:  # It may be in the way of none but those that are about to be refused.
        answer.estimate, answer.reason = _objection(own, granted, cluster, budget)
        answer.verdict = "refused" if answer.reason else "undecided"
    return answer


def _cycle(cluster: Cluster, budget: Budget, *, allow_stale: bool = False) -> CycleState:
    cycle = cluster.cycle(budget, allow_stale=allow_stale)
    if not cycle.require(POD, NODE, RESERVATION):
        raise InputError(
            f"no watcher follows the kind {RESERVATION.name}: it must be in --kinds, and the "
            "watcher must be allowed to list and watch Leases"
        )
    return cycle


def _objection(
    own: Hold, before: Sequence[Hold], cluster: Cluster, budget: Budget
) -> tuple[Estimate | None, str]:
    """Why it cannot be held beside those others. Empty if it can."""
    if not (wanted := tuple(each for each in own.components if each.replicas)):
        return None, ""
    together = len(wanted) > 1 or bool(wanted[0].exclusive)
    query = EstimateQuery(components=wanted, together=together, selector=own.selector, limit=20)
    found = estimate(query, replace(cluster, holds=before), budget)
    if not found.fits:
        short = found.shortfall.pods if found.shortfall else own.unbound
        return found, f"{short} of its {own.unbound} pods would be left out"
    *others, ours = place_holds([*before, own], cluster.cycle(budget), cluster.profile)
    if any(each.rows is None and each.hold.unbound for each in others):
        raise NotReadyError("not ready: the reservations that are held take too much work")
    if ours.short:
        return found, f"{ours.short} of its {own.unbound} pods found no node when placed first-fit"
    owed = [
        each.hold.key for each in others if each.short and _could_use(each, ours, cluster, budget)
    ]
    return found, f"the room that is left is owed to {owed[0]}, which is short" if owed else ""


def _could_use(short: HeldRoom, ours: HeldRoom, cluster: Cluster, budget: Budget) -> bool:
    """In another packing, the pods that lack room might need what ours would take."""
    [alone] = place_holds([short.hold], cluster.cycle(budget), cluster.profile)
    return alone.rows is not None and any(alone.rows[each.row] for each in ours.assignments)
