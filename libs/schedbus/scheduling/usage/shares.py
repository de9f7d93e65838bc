"""Adds up what pods hold and wait for, by namespace, queue, priority or label."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping

from schedbus.kinds.devices import RESOURCECLAIMTEMPLATE
from schedbus.model.devices import IMPLICIT
from schedbus.model.errors import InputError
from schedbus.model.meta import ObjectMeta, object_key, split_key
from schedbus.model.pod import Pod
from schedbus.model.quantity import MOST, Amounts
from schedbus.model.requests import effective_request
from schedbus.model.usage import NOBODY, UsageItem, UsageQuery, UsageReport
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.framework import Profile
from schedbus.scheduling.solve.admitting import admit
from schedbus.scheduling.solve.estimate import Cluster
from schedbus.scheduling.solve.explain.backlog import Backlog, Entry
from schedbus.scheduling.state.resources import ResourceTable
from schedbus.scheduling.usage.gpus import Devices, devices_of, gpu_supplies

Sums = defaultdict[str, Counter[str]]
NameOf = Callable[[Pod], str]

_STEPS_FOR_A_POD = 20


def usage(query: UsageQuery, cluster: Cluster, budget: Budget) -> UsageReport:
    cycle = cluster.cycle(budget, allow_stale=query.allow_stale)
    backlog = Backlog(cycle, cluster.profile, query.namespace)
    name_of, devices = _naming(query.by, backlog), devices_of(cycle)
    requested, waiting = _requested(cycle, query.namespace, name_of, devices), Sums(Counter)
    for entry in backlog.entries():
        for pod, asked in _requests_of(entry, cycle, cluster.profile):
            waiting[entry.work.queue if query.by == "queue" else name_of(pod)].update(asked)
    systems = backlog.plugins if query.by == "queue" else ()
    shares = {each.name: each for system in systems for each in system.shares()}
    items = []
    for name in {*requested, *waiting, *shares}:
        item = UsageItem(
            name=name or NOBODY, requested=_shown(requested[name]), waiting=_shown(waiting[name])
        )
        items.append(item)
        if share := shares.get(name):
            item.system, item.limit, item.deserved = share.system, share.limit, share.deserved
    items = sorted((each for each in items if each.name > query.after), key=lambda each: each.name)
    gpus = gpu_supplies(cycle, devices)
    as_of, stale = cycle.freshness()
    ignored = sorted(cycle.ignored | cycle.doubts)
    return UsageReport(
        items=items, gpus=gpus, ignored=ignored, cluster=cluster.name, as_of=as_of, stale=stale
    )


def _naming(by: str, backlog: Backlog) -> NameOf:
    match by.partition(":"):
        case ("namespace", "", ""):
            return lambda pod: pod.metadata.namespace
        case ("queue", "", ""):
            return backlog.queue_of
        case ("priority", "", ""):
            return lambda pod: pod.spec.priority_class_name
        case ("label", ":", key) if key:
            return lambda pod: pod.metadata.labels.get(key, "")
    raise InputError(f"--by: {by[:80]!r} is not one of namespace, queue, priority, label:KEY")


def _requested(cycle: CycleState, namespace: str, name_of: NameOf, devices: Devices) -> Sums:
    store, sums = cycle.state.pods(), Sums(Counter)
    listed = cycle.state.table(ResourceTable).allocatable
    pods = store.find("namespace", namespace) if namespace else store.values()
    for row, pod in cycle.running(pods, _STEPS_FOR_A_POD):
        request = effective_request(pod) | {"pods": 1}
        # What the node meets with devices is counted once, by their claims.
        for each in devices.get(pod.spec.node_name, {}).values():
            if (name := each.amount.extended_resource) not in listed or not listed[name][row]:
                request.pop(name, None)
        sums[name_of(pod)].update(request)
    for classes in devices.values():
        for class_name, each in classes.items():
            for held in each.holdings:
                home = split_key(held.claim)[0]
                if namespace in ("", home):
                    # A claim that several pods share counts for the first.
                    holders = filter(None, map(store.get, held.pods))
                    holder = next(holders, Pod(ObjectMeta(namespace=home)))
                    sums[name_of(holder)][IMPLICIT + class_name] += held.devices
    return sums


def _requests_of(
    entry: Entry, cycle: CycleState, profile: Profile
) -> Iterator[tuple[Pod, Amounts]]:
    """Each part of the work, as a pod to name it by and all that it asks for."""
    work = entry.work
    cycle.budget.spend(_STEPS_FOR_A_POD * len(work.pods) + 200 * len(entry.to_come))
    for pod in work.pods:
        yield pod, _asked_by(pod, cycle)
    if not (work.pods or entry.to_come):
        pods = {"pods": work.minimum - work.placed}
        yield Pod(ObjectMeta(namespace=work.namespace)), {**work.declared, **pods}
    try:
        coming = (
            admit(entry.to_come, [e(cycle) for e in profile.admission]) if entry.to_come else ()
        )
    except InputError:
        cycle.ignored.add("waiting work whose pods are not valid")
        return
    for each in coming:
        pod = Pod(ObjectMeta(namespace=each.namespace, labels=each.labels), each.spec)
        yield pod, {name: n * each.replicas for name, n in _asked_by(pod, cycle).items()}


def _asked_by(pod: Pod, cycle: CycleState) -> Counter[str]:
    """Of alternatives the first counts, and a request for all devices counts as one."""
    asked = Counter(effective_request(pod) | {"pods": 1})
    for each in pod.spec.resource_claims:
        key = object_key(pod.metadata.namespace, each.resource_claim_template_name)
        template = cycle.objects(RESOURCECLAIMTEMPLATE).get(key)
        for request in template.spec.spec.devices.requests if template else ():
            for demand in list(request.alternatives.values())[:1]:
                asked[IMPLICIT + demand.device_class_name] += demand.count or 1
    return asked


def _shown(amounts: Mapping[str, int]) -> Amounts:
    return {name: min(amount, MOST) for name, amount in sorted(amounts.items()) if amount}
