"""Which of Kueue's workloads wait, and what holds each back."""

from collections.abc import Iterator, Mapping

from msgspec import structs

from schedbus.model.estimates import Component
from schedbus.model.kueue import QUEUE_LABEL, KueueWorkload, WorkloadPodSet
from schedbus.model.meta import ObjectMeta
from schedbus.model.pod import Pod
from schedbus.model.quantity import readable_amounts
from schedbus.model.requests import spec_request, with_default_requests
from schedbus.model.waiting import Cause
from schedbus.scheduling.queues.kueue.flavors import Ask, Shortage
from schedbus.scheduling.queues.kueue.session import Closed, Session, rank_of
from schedbus.scheduling.queues.lines import shown
from schedbus.scheduling.work import Work

KIND = "Workload"


def work_of(workload: KueueWorkload, unbound: Mapping[str, Pod], session: Session) -> Work:
    """It goes by the name of its job. `unbound` has pods by their UIDs."""
    meta, spec, owner = workload.metadata, workload.spec, workload.metadata.controller
    pods = [unbound[each.uid] for each in meta.owner_references if each.uid in unbound]
    return Work(
        owner.kind if owner else KIND,
        meta.namespace,
        owner.name if owner else meta.name,
        meta.creation_timestamp,
        pods,
        to_come=[] if pods else [_component(workload, each) for each in spec.pod_sets],
        minimum=sum(each.least for each in spec.pod_sets),
        queue=session.queue_name(meta.namespace, spec.queue_name),
        scheduler_says=next((each.message for each in workload.status.conditions), ""),
        source=workload,
        source_kind=KIND,
    )


def _component(workload: KueueWorkload, pod_set: WorkloadPodSet) -> Component:
    labels = pod_set.template.metadata.labels | {QUEUE_LABEL: workload.spec.queue_name}
    return Component(
        name=pod_set.name,
        namespace=workload.metadata.namespace,
        template=structs.replace(pod_set.template, metadata=ObjectMeta(labels=labels)),
        replicas=pod_set.count,
    )


def queue_causes(workload: KueueWorkload, queue: str, session: Session) -> Iterator[Cause]:
    title = f"Kueue's queue {queue[:253]}"
    if not workload.spec.active:
        remedy = f"Set spec.active of the Workload {workload.metadata.name} to true."
        yield Cause(code="queue", message="Its Workload is deactivated.", remedy=remedy)
        return
    if workload.status.admission:
        checks = ", ".join(e.name for e in workload.status.admission_checks if e.state != "Ready")
        message = f"It has its quota in {title}, and waits for admission checks: {checks}."
        yield from [Cause(code="queue", message=message)] if checks else ()
        return
    assigner = session.open(workload.metadata.namespace, workload.spec.queue_name)
    if isinstance(assigner, Closed):
        message = f"{title} takes nothing: {assigner.reason}."
        yield Cause(code="queue", message=message, remedy=assigner.remedy)
        return
    found, ahead = assigner.assign(_asks(workload)), session.ahead_of(queue, rank_of(workload))
    in_line = f"{ahead} {'workload is' if ahead == 1 else 'workloads are'} ahead of it"
    if found.refusal:
        remedy = "Change the queue's resource groups, or the pods."
        yield Cause(code="queue", message=f"{title} refuses it: {found.refusal}.", remedy=remedy)
    elif found.shortage:
        yield _short(found.shortage, queue, in_line, session)
    elif ahead and assigner.queue.spec.queueing_strategy == "StrictFIFO":
        message = f"{title} has room for it, but keeps strict order, and {in_line}."
        yield Cause(code="queue", message=message, remedy="Wait, or give it a higher priority.")


def _asks(workload: KueueWorkload) -> list[Ask]:
    """For the fewest pods that it would start with. Kueue's own figures go before the template."""
    charged = {each.name: each.resources for each in workload.status.resource_requests}
    asks = []
    for each in filter(lambda each: each.count > 0, workload.spec.pod_sets):
        spec = with_default_requests(each.template.spec)
        whole = {name: amount * each.count for name, amount in spec_request(spec).items()}
        whole = readable_amounts(charged[each.name]) if each.name in charged else whole
        least = {name: amount * each.least // each.count for name, amount in whole.items()}
        asks.append(Ask(spec, least | {"pods": each.least}))
    return asks


def _short(shortage: Shortage, queue: str, in_line: str, session: Session) -> Cause:
    line = session.line(queue, shortage.cell)
    needed, short = (
        shown(line.resource, n) for n in (shortage.needed, shortage.needed - line.left)
    )
    message = f"Needs {needed} {line.resource}, and Kueue's queue {queue} has {line}: {short} short"
    never = f"It would not fit an idle queue: ask for less, or raise the quota of {line.resource}."
    remedy = never if shortage.needed > line.ceiling else line.remedy
    return Cause(code="queue", message=f"{message}, and {in_line}.", remedy=remedy)
