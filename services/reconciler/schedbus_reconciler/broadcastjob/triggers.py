"""What wakes a job."""

from collections.abc import Sequence
from typing import Any

from schedbus.control import Change, Trigger, on
from schedbus.kinds import BROADCASTJOB, NODE, POD
from schedbus.model.kruise import BroadcastJob, controlling_job
from schedbus.model.meta import ObjectMeta, object_key
from schedbus.model.node import Node, NodeStatus
from schedbus.model.pod import Pod
from schedbus.store.reader import Cache
from schedbus_reconciler.broadcastjob.fit import fit_of_each, keeps
from schedbus_reconciler.broadcastjob.plan import is_over
from schedbus_reconciler.broadcastjob.pods import members, node_of, restarts
from schedbus_reconciler.broadcastjob.validation import problems


def job_facts(job: BroadcastJob) -> object:
    """Not the status: each pass reads that live, and its own writes would wake it again."""
    if _may_be_stub(job):
        return job.metadata.resource_version
    return job.metadata.generation, job.metadata.deletion_timestamp, job.spec


def _may_be_stub(job: BroadcastJob) -> bool:
    """Of a job that the watcher could not read, the bus has no spec. Only a pass can judge it."""
    return not job.spec.template.spec.containers


def pod_facts(pod: Pod) -> object:
    """Being scheduled and starting to run change nothing for a job."""
    meta = pod.metadata
    ending = pod.finished and pod.status.phase
    return node_of(pod), ending, restarts(pod), bool(meta.deletion_timestamp), meta.labels


def job_of(pod: Pod) -> list[str]:
    owner = controlling_job(pod)
    return [object_key(pod.metadata.namespace, owner.name)] if owner else []


def node_facts(node: Node) -> Node:
    return Node(
        metadata=ObjectMeta(name=node.metadata.name, labels=node.metadata.labels),
        spec=node.spec,
        status=NodeStatus(allocatable=node.status.allocatable),
    )


async def jobs_affected(changes: Sequence[Change[Node]], cache: Cache) -> list[str]:
    jobs = await cache.list(BROADCASTJOB)
    return [job.key for job in jobs if not is_over(job) and await _affected(job, changes, cache)]


async def _affected(job: BroadcastJob, changes: Sequence[Change[Node]], cache: Cache) -> bool:
    if _may_be_stub(job):
        return True
    if any(problems(job)):
        return False
    fitted = fit_of_each(job.spec.template.spec, [each.before for each in changes])
    fitting = fit_of_each(job.spec.template.spec, [each.after for each in changes])
    unflipped: dict[str, list[tuple[Change[Node], bool]]] = {}
    for change, before, after in zip(changes, fitted, fitting, strict=True):
        if before != after or change.missed:
            return True
        if not after or (
            change.before and change.after and change.before.spec != change.after.spec
        ):
            unflipped.setdefault(change.key, []).append((change, after))
    # A pod may differ from the template, and so gain or lose a node where that does not.
    return bool(unflipped) and any(
        keeps(member, change.before, template_fits=fit)
        != keeps(member, change.after, template_fits=fit)
        for member in members(job, await cache.pods_of(job.metadata.uid))
        for change, fit in unflipped.get(member.node, ())
    )


TRIGGERS: Sequence[Trigger[Any, Any]] = (
    on(BROADCASTJOB, cares=job_facts),
    on(POD, job_of, cares=pod_facts, view="broadcastjob"),
    Trigger(NODE, node_facts, jobs_affected),
)
