"""What one pass should do for a job. Nothing here reads a clock or a server."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from msgspec.structs import replace

from schedbus.control.recorder import Notice
from schedbus.model.kruise import BroadcastJob, BroadcastJobStatus, JobCondition
from schedbus_reconciler.broadcastjob.pods import Member, pod_name

_ENDINGS = ("Complete", "Failed")
_LONGEST_WAIT_SECONDS = 86_400


@dataclass(frozen=True)
class Plan:
    status: BroadcastJobStatus
    """It counts no pod that is still to be created."""
    vacant: Set[str] = frozenset()
    """The nodes that lack a pod."""
    room: int = 0
    """How many more pods may be active."""
    evict: Sequence[Member] = ()
    """Pods to delete if their node really is no place for them."""
    stop: Sequence[Member] = ()
    """Pods to delete because the job has failed."""
    expired: bool = False
    """The job is to be deleted."""
    news: Sequence[Notice] = ()
    """To be told once `status` is stored."""
    again: timedelta | None = None

    def needs_live_read(self, before: BroadcastJobStatus) -> bool:
        """Whether it deletes a pod, changes course or takes back a result: no job for a cache."""
        return (
            bool(self.evict or self.stop)
            or self.status.phase != before.phase
            or self.status.succeeded < before.succeeded
            or self.status.failed < before.failed
        )


def is_over(job: BroadcastJob) -> bool:
    """Whether the job has ended for good, so that nodes mean nothing to it any more."""
    return job.spec.completion_policy.type != "Never" and any(
        each.type in _ENDINGS and each.status == "True" for each in job.status.conditions
    )


def wind_down(job: BroadcastJob, members: Sequence[Member], now: datetime) -> Plan:
    """The plan for a job that `is_over`."""
    ttl = job.spec.completion_policy.ttl_seconds_after_finished
    left = _time_left(job.status.completion_time, ttl, now)
    expired = left == timedelta(0) and not job.metadata.deletion_timestamp
    stop = _running(members) if job.status.phase == "failed" else []
    return Plan(job.status, stop=stop, expired=expired, again=left or None)


def decide(job: BroadcastJob, members: Sequence[Member], desired: Set[str], now: datetime) -> Plan:
    """The plan for any other job."""
    spec, before = job.spec, job.status
    now = now.replace(microsecond=0)
    counts = Counter(member.state for member in members)
    status = replace(
        before,
        start_time=before.start_time or now,
        desired=len(desired),
        active=counts["active"],
        succeeded=counts["succeeded"],
        failed=counts["failed"],
    )
    if before.phase == "failed":
        return Plan(status, stop=_running(members))
    # A job that had completed starts again when its policy is changed to Never.
    conditions = tuple(each for each in before.conditions if each.type not in _ENDINGS)
    status = replace(status, conditions=conditions, completion_time=None)
    policy = spec.failure_policy.type or "FailFast"
    if spec.paused:
        return Plan(replace(status, phase="paused"))
    if status.failed and policy == "Pause":
        notice = Notice(
            "Warning", "Paused", f"Paused until no failed pod remains: {_blame(members)}"
        )
        news = [notice] if before.phase != "paused" else []
        return Plan(replace(status, phase="paused"), news=news)
    if status.failed and policy == "FailFast":
        notice = Notice("Warning", "failed pod is found", f"A pod has failed: {_blame(members)}")
        return _fail(job, status, members, notice, now)
    seconds = spec.completion_policy.active_deadline_seconds
    left = _time_left(status.start_time, seconds, now)
    if left == timedelta(0):
        notice = Notice("Warning", "DeadlineExceeded", f"Not finished within {seconds} s")
        return _fail(job, status, members, notice, now)
    return _advance(job, replace(status, phase="running"), members, desired, now, left)


def _advance(
    job: BroadcastJob,
    status: BroadcastJobStatus,
    members: Sequence[Member],
    desired: Set[str],
    now: datetime,
    time_left: timedelta | None,
) -> Plan:
    news = [Notice("Normal", "Continue", "Resumed")] if job.status.phase == "paused" else []
    vacant = desired - {member.node for member in members}
    active = [member for member in members if member.state == "active" and member.node]
    if desired and not vacant and not active and job.spec.completion_policy.type != "Never":
        message = f"Completed: {status.succeeded} succeeded, {status.failed} failed"
        return Plan(
            _ended(status, "Complete", message, now),
            news=[*news, Notice("Normal", "JobComplete", message)],
            again=_after_ttl(job),
        )
    room = 0 if job.metadata.deletion_timestamp else parallelism(job, len(desired)) - status.active
    evict = [member for member in active if member.node not in desired]
    return Plan(status, vacant, room, evict, news=news, again=time_left)


def parallelism(job: BroadcastJob, desired: int) -> int:
    limit = job.spec.parallelism
    if isinstance(limit, str):
        return -(-desired * int(limit.removesuffix("%")) // 100)
    return 2**31 - 1 if limit is None else limit


def nodes_to_start(plan: Plan, in_doubt: Set[str], refused: Mapping[str, datetime]) -> list[str]:
    """Choose the nodes that get a pod now.

    Every worker uses this order, so one that acts on an old view asks for pods that exist. A
    create in doubt may still land, so it keeps its place. A node whose pod was refused goes last,
    so that it cannot hold up the others.
    """
    room = plan.room - len(in_doubt - plan.vacant)
    if room <= 0:
        return []
    rest = plan.vacant - in_doubt
    line = [
        *sorted(plan.vacant & in_doubt),
        *sorted(rest - refused.keys()),
        *sorted(rest & refused.keys(), key=lambda node: (refused[node], node)),
    ]
    return line[:room]


def concerns(job: BroadcastJob, members: Sequence[Member], plan: Plan) -> Iterator[Notice]:
    """What is odd about a job's pods, for as long as it is so."""
    if foreign := [
        member.pod.metadata.name
        for member in members
        if member.pod and member.pod.metadata.name != pod_name(job.metadata, member.node)
    ]:
        message = f"Another controller made {some(foreign)}. Is kruise-manager running?"
        yield Notice("Warning", "ForeignPods", message)
    per_node = Counter(member.node for member in members if member.node and not member.terminating)
    if crowded := [node for node, count in per_node.items() if count > 1]:
        message = f"More than one pod is on {some(crowded)}"
        yield Notice("Warning", "DuplicatePodCreatedOnSameNode", message)
    if plan.room < 0:
        limit = plan.status.active + plan.room
        message = f"{plan.status.active} pods are active, and parallelism is {limit}. They run on"
        yield Notice("Warning", "TooManyActivePods", message)


def some(names: Sequence[str]) -> str:
    shown = ", ".join(sorted(names)[:3])
    return shown if len(names) <= 3 else f"{shown} and {len(names) - 3} more"


def _fail(
    job: BroadcastJob,
    status: BroadcastJobStatus,
    members: Sequence[Member],
    notice: Notice,
    now: datetime,
) -> Plan:
    status = replace(status, active=0, failed=status.failed + status.active)
    status = _ended(status, "Failed", notice.message, now)
    return Plan(status, stop=_running(members), news=[notice], again=_after_ttl(job))


def _ended(
    status: BroadcastJobStatus, ending: Literal["Complete", "Failed"], message: str, now: datetime
) -> BroadcastJobStatus:
    condition = JobCondition(ending, "True", ending, now, message, now)
    return replace(
        status,
        phase="completed" if ending == "Complete" else "failed",
        completion_time=now,
        conditions=(*status.conditions, condition),
    )


def _running(members: Sequence[Member]) -> list[Member]:
    return [member for member in members if member.running]


def _blame(members: Sequence[Member]) -> str:
    return some([each.pod.metadata.name for each in members if each.pod and each.state == "failed"])


def _after_ttl(job: BroadcastJob) -> timedelta | None:
    ttl = job.spec.completion_policy.ttl_seconds_after_finished
    return None if ttl is None else timedelta(seconds=min(ttl + 1, _LONGEST_WAIT_SECONDS))


def _time_left(since: datetime | None, seconds: int | None, now: datetime) -> timedelta | None:
    """Zero once the time is up. A far deadline is capped, since it may not fit a timedelta."""
    if since is None or seconds is None:
        return None
    left = seconds - (now - since).total_seconds()
    return timedelta(seconds=min(max(left, 0), _LONGEST_WAIT_SECONDS))
