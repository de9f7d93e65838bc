"""Which of Volcano's groups wait, and what holds each back."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from schedbus.model.pod import Pod
from schedbus.model.quantity import Amounts
from schedbus.model.requests import effective_request
from schedbus.model.volcano import PodGroup, group_key, role_of
from schedbus.model.waiting import Cause
from schedbus.scheduling.queues.lines import Line, shown, tightest
from schedbus.scheduling.queues.volcano.ledger import Members, counted
from schedbus.scheduling.queues.volcano.session import Session
from schedbus.scheduling.work import Work

KIND = "PodGroup"
WAITING_PHASES = ("Pending", "Inqueue")


def waiting_groups(
    groups: Iterable[PodGroup], pods: Sequence[Pod], members: Mapping[str, Members]
) -> Iterator[Work]:
    """`pods` are Volcano's, and have no node."""
    unbound: dict[str, list[Pod]] = defaultdict(list)
    for pod in pods:
        unbound[group_key(pod.metadata)].append(pod)
    for group in groups:
        meta, minimum = group.metadata, max(group.spec.min_member or 0, 1)
        placed = members[group.key].placed.total() if group.key in members else 0
        own = unbound.pop(group.key, [])
        if own or (placed < minimum and group.status.phase in WAITING_PHASES):
            says = next((each.message for each in group.status.conditions), "")
            yield Work(
                KIND,
                meta.namespace,
                meta.name,
                meta.creation_timestamp,
                own,
                minimum=minimum,
                placed=placed,
                declared=counted(group.spec.min_resources),
                queue=group.queue,
                scheduler_says=says,
                source=group,
            )
    for key, orphans in unbound.items():
        times = [at for each in orphans if (at := each.metadata.creation_timestamp)]
        namespace = orphans[0].metadata.namespace
        yield Work(
            KIND, namespace, key.removeprefix(f"{namespace}/"), min(times, default=None), orphans
        )


def gang_causes(work: Work, group: PodGroup, members: Members) -> Iterator[Cause]:
    owner = group.metadata.controller
    if not group.is_enqueued and not work.pods and owner and owner.group == "batch.volcano.sh":
        return  # A Volcano Job makes its pods once its group has been enqueued.
    if (have := len(work.pods) + work.placed) < work.minimum:
        yield Cause(
            code="gang",
            message=f"Its group starts with {work.minimum} pods, and has only {have}.",
            remedy=f"Create {work.minimum - have} more, or lower the group's minMember.",
        )
    elif work.minimum >= sum(group.spec.min_task_member.values()):
        roles = members.placed + Counter(role_of(each.metadata) for each in work.pods)
        for role, least in sorted(group.spec.min_task_member.items()):
            if roles[role] < least:
                yield Cause(
                    code="gang",
                    message=f"Its group starts with {least} of the task {role[:63]}, "
                    f"and has only {roles[role]}.",
                    remedy=f"Create {least - roles[role]} more, or lower its minTaskMember.",
                )


def queue_causes(work: Work, group: PodGroup, session: Session) -> Iterator[Cause]:
    queue = group.queue
    if obstacle := session.obstacle(queue):
        message = f"Volcano's queue {queue[:253]} takes nothing: {obstacle[0]}."
        yield Cause(code="queue", message=message, remedy=obstacle[1])
        return
    enqueue = [] if group.is_enqueued else session.enqueue_lines(queue)
    checks = (
        (enqueue, counted(group.spec.min_resources)),
        (session.allocate_lines(queue), _least_request(work)),
    )
    for lines, needed in checks:
        if (line := tightest(lines, needed)) and not line.units(needed):
            yield _at_ceiling(queue, line, needed[line.resource])
            return


def _least_request(work: Work) -> Amounts:
    """Of each resource, the least that the pods with which it could go on ask for."""
    requests = [effective_request(each) for each in work.pods]
    pods = max(work.minimum - work.placed, 1)
    names = {name for each in requests for name in each}
    return {name: sum(sorted(each.get(name, 0) for each in requests)[:pods]) for name in names}


def _at_ceiling(queue: str, line: Line, needed: int) -> Cause:
    amount = f"{shown(line.resource, needed)} {line.resource}"
    message = f"Needs {amount}, and Volcano's queue {queue} has {line}."
    return Cause(code="queue", message=message, remedy=line.remedy)
