"""One piece of waiting work, with its causes in order."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from schedbus.model.pending_pod import gates_of, scheduler_message
from schedbus.model.pod import Pod
from schedbus.model.waiting import CAUSE_CODES, Cause, WaitingItem
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.framework import Profile
from schedbus.scheduling.pod_set import PodSet, total_request
from schedbus.scheduling.solve.explain.admission import AdmissionCauses
from schedbus.scheduling.solve.explain.backlog import Entry
from schedbus.scheduling.solve.explain.on_nodes import MOST_SHAPES, NodeCauses
from schedbus.scheduling.solve.explain.phrases import listed, some
from schedbus.scheduling.solve.held import HeldRoom, assignments_of
from schedbus.scheduling.work import pod_sets_of

_KUEUE_GATES = "kueue.x-k8s.io/"
_UNSEEN_REFUSALS = "admission webhooks, policies and Pod Security"


def describe(entry: Entry, causes: Sequence[Cause]) -> WaitingItem:
    """All that needs no look at the cluster. `causes` are in order."""
    work = entry.work
    to_come = sum(1 if each.replicas is None else each.replicas for each in entry.to_come)
    return WaitingItem(
        kind=work.kind,
        namespace=work.namespace,
        name=work.name,
        pods=max(len(work.pods) + to_come, work.minimum - work.placed),
        minimum=work.minimum,
        queue=work.queue,
        since=work.since,
        cause=causes[0],
        others=list(causes[1:]),
        scheduler_says=next(filter(None, map(scheduler_message, work.pods)), work.scheduler_says),
    )


def causes_before_nodes(
    entry: Entry, cycle: CycleState, profile: Profile
) -> tuple[list[PodSet], list[Cause]]:
    """Its pods, and what holds them back before any node is looked at."""
    work, admission = entry.work, AdmissionCauses(cycle, profile)
    stored = pod_sets_of(work.pods)
    coming, found = admission.of_pods_to_come(entry)
    found += admission.of_claims(stored[:MOST_SHAPES])
    if entry.plugin:
        found += entry.plugin.causes(work)
        cycle.ignored |= entry.plugin.cycle.ignored
    found += _gated(work.pods, is_queued=any(each.code == "queue" for each in found))
    found += _preempting(work.pods, cycle)
    return [each for each in stored + coming if each.replicas], found


def explain(
    entry: Entry,
    cycle: CycleState,
    profile: Profile,
    *,
    name_pods: bool,
    held: Sequence[HeldRoom] = (),
) -> WaitingItem:
    """`cycle` is for this entry alone."""
    work, (pod_sets, found) = entry.work, causes_before_nodes(entry, cycle, profile)
    nodes = NodeCauses(cycle, profile.rules, name_pods)
    needed = min(work.minimum - work.placed, sum(each.replicas for each in pod_sets))
    found += nodes.of(pod_sets, needed) or _reserved(nodes, pod_sets, needed, held)
    if not found and not work.pods:
        cycle.ignored.add(_UNSEEN_REFUSALS)
    ignored = sorted(cycle.ignored | cycle.doubts)
    item = describe(entry, in_order(found) or [_nothing(entry, pod_sets, ignored)])
    item.request = total_request({each: each.replicas for each in pod_sets}) or dict(work.declared)
    item.ignored = ignored
    return item


def _reserved(
    nodes: NodeCauses, pod_sets: Sequence[PodSet], needed: int, held: Sequence[HeldRoom]
) -> list[Cause]:
    """For pods that have room, unless what others hold is counted."""
    own = {each.reservation for each in pod_sets}
    if not (earlier := assignments_of(held, but=own)):
        return []
    cycle = replace(nodes.cycle, earlier=earlier)
    keys = listed(each.hold.key for each in held if each.assignments and each.hold.key not in own)
    remedy = "No scheduler honours a reservation, so it may run all the same. Else release one."
    return [
        Cause(code=each.code, message=f"{each.message} Room is held for {keys}.", remedy=remedy)
        for each in NodeCauses(cycle, nodes.rules, name_pods=False).of(pod_sets, needed)
    ]


def in_order(causes: Iterable[Cause]) -> list[Cause]:
    """The first of each code."""
    first: dict[str, Cause] = {}
    for each in causes:
        first.setdefault(each.code, each)
    return sorted(first.values(), key=lambda each: CAUSE_CODES.index(each.code))


def _gated(pods: Sequence[Pod], *, is_queued: bool) -> Iterator[Cause]:
    """Kueue's gate says no more than the queue's own cause does."""
    by_pod = (gates_of(pod) for pod in pods)
    if is_queued:
        by_pod = ([gate for gate in own if not gate.startswith(_KUEUE_GATES)] for own in by_pod)
    if gated := [own for own in by_pod if own]:
        gates = sorted({gate for own in gated for gate in own})
        subject = "It has" if len(pods) == 1 else f"{len(gated)} of its {len(pods)} pods have"
        yield Cause(
            code="gated",
            message=f"{subject} {some(len(gates), 'scheduling gate')}: {listed(gates)}.",
            remedy="No scheduler looks at it until whoever set the gate removes it.",
        )


def _preempting(pods: Sequence[Pod], cycle: CycleState) -> Iterator[Cause]:
    nodes = sorted({pod.status.nominated_node_name for pod in pods} & cycle.index.rows.keys())
    leaving = [
        pod
        for node in nodes
        for _, pod in cycle.running(cycle.state.pods_on(node))
        if pod.metadata.deletion_timestamp
    ]
    if leaving:
        keys = sorted(pod.key for pod in leaving)
        yield Cause(
            code="preempting",
            message=f"It is nominated for {listed(nodes)}, where {some(len(keys), 'pod')} "
            f"must finish terminating: {listed(keys)}.",
            remedy="Wait for the grace period to end.",
        )


def _nothing(entry: Entry, pod_sets: Sequence[PodSet], ignored: Sequence[str]) -> Cause:
    work = entry.work
    unseen = f" We cannot vouch for: {'; '.join(ignored)}." if ignored else ""
    if not work.pods:
        message = f"We see nothing in its way, and its pods have not been created.{unseen}"
        remedy = "If this lasts, its events say whether the API server refuses its pods."
        return Cause(code="none", message=message, remedy=remedy)
    names = sorted({each.spec.scheduler_name or "default-scheduler" for each in pod_sets})
    scheduler = f"the scheduler {listed(name[:253] for name in names)}"
    if any(map(scheduler_message, work.pods)):
        message = f"We see nothing in its way now, but {scheduler} refused it when it last tried."
        remedy = "It tries again within 5 minutes. If it still refuses, go by what it says."
    else:
        message = f"We see nothing in its way, and {scheduler} has not taken it."
        remedy = "If this lasts, check that a scheduler of that name is running."
    return Cause(code="none", message=message + unseen, remedy=remedy)
