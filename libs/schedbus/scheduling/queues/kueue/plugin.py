"""Kueue admits a whole workload against quota, and kube-scheduler then places its pods."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from schedbus.kinds.admission import NAMESPACE
from schedbus.kinds.kueue import CLUSTERQUEUE, KUEUE_WORKLOAD, LOCALQUEUE
from schedbus.model import kueue
from schedbus.model.estimates import MAX_REPLICAS
from schedbus.model.meta import object_key
from schedbus.model.pod import Pod
from schedbus.model.queues import QueueLimit, QueueShare
from schedbus.model.waiting import Cause
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.framework import MORE_MAY_FIT, Demand, QueuePlugin
from schedbus.scheduling.memo import cached_property
from schedbus.scheduling.pod_set import PodSet
from schedbus.scheduling.queues.kueue import workloads
from schedbus.scheduling.queues.kueue.flavors import Ask, Assigner
from schedbus.scheduling.queues.kueue.quotas import Cell
from schedbus.scheduling.queues.kueue.session import QUEUE_KINDS, Closed, Session
from schedbus.scheduling.queues.lines import limit_of, refusal_of
from schedbus.scheduling.work import Work

SYSTEM = "kueue"
BY_DEFAULT = (
    "the namespace's LocalQueue `default` was applied, though Kueue may not manage the kind"
)
EXCLUDED = "Kueue's configuration may exclude the resource that the queue has no quota for"
ITS_PRIORITY = "its WorkloadPriorityClass decides whether it goes before the work that waits"


class _Seat(NamedTuple):
    queue: str
    flavors: Mapping[str, str]
    """By resource."""
    refusal: str = ""


class Kueue(QueuePlugin):
    kinds = (*QUEUE_KINDS, KUEUE_WORKLOAD, NAMESPACE)

    def __init__(self, cycle: CycleState) -> None:
        super().__init__(cycle)
        self._seats: dict[PodSet, _Seat] = {}

    @cached_property
    def _session(self) -> Session:
        return Session(self.cycle)

    def assign(self, workload: Sequence[PodSet]) -> Sequence[PodSet]:
        by_queue: dict[tuple[str, str], list[PodSet]] = {}
        for each in workload:
            if name := self._local_queue(each):
                by_queue.setdefault((each.namespace, name), []).append(each)
        if not by_queue:
            return workload
        seated = {old: new for key, own in by_queue.items() for old, new in self._seat(*key, own)}
        return [seated.get(each, each) for each in workload]

    def queue_limit(self, demand: Demand) -> QueueLimit | None:
        if not self._seats:
            return None
        return self._limit(demand.unit, {each: each.replicas for each in demand.coming})

    def queue_admits(self, demand: Demand, pod_set: PodSet, after: Mapping[PodSet, int]) -> int:
        coming = {each: each.replicas for each in demand.coming}
        found = self._limit({pod_set: 1}, {**coming, **after})
        return found.replicas if found else MAX_REPLICAS

    def queue_of(self, pod: Pod) -> str:
        meta, store = pod.metadata, self.cycle.objects(KUEUE_WORKLOAD)
        for uid in (meta.uid, *(each.uid for each in meta.owner_references)) if store else ():
            for each in store.find("owner", uid):
                if each.status.admission:
                    return each.status.admission.cluster_queue
                return self._session.queue_name(meta.namespace, each.spec.queue_name)
        return meta.labels.get(kueue.CLUSTER_QUEUE_LABEL, "")

    def waiting(self, pods: Sequence[Pod], namespace: str = "") -> Iterable[Work]:
        found = self.cycle.objects(KUEUE_WORKLOAD).find("waiting", "")
        self.cycle.budget.spend(20 * len(found))
        own = [each for each in found if namespace in ("", each.metadata.namespace)]
        unbound = {pod.metadata.uid: pod for pod in pods} if own else {}
        return [workloads.work_of(each, unbound, self._session) for each in own]

    def causes(self, work: Work) -> Iterable[Cause]:
        if not isinstance(work.source, kueue.KueueWorkload) or not self.cycle.require(*QUEUE_KINDS):
            return ()
        return workloads.queue_causes(work.source, work.queue, self._session)

    def shares(self) -> Iterator[QueueShare]:
        for name in sorted(self.cycle.objects(CLUSTERQUEUE)):
            member, limit, nominal = self._session.members[name], Counter[str](), Counter[str]()
            for cell, quota in list(member.quota.items()):
                limit[cell[1]] += member.available(cell, if_idle=True)
                nominal[cell[1]] += quota
            yield QueueShare(system=SYSTEM, name=name, limit=dict(limit), deserved=dict(nominal))

    def _local_queue(self, pod_set: PodSet) -> str:
        """Empty if no queue can be applied to these pods."""
        cycle, name = self.cycle, pod_set.labels.get(kueue.QUEUE_LABEL, "")
        if not name:
            # Not required, or a stale kind would hold up every answer in the cluster.
            default = object_key(pod_set.namespace, kueue.DEFAULT_QUEUE)
            if default not in cycle.state.objects(LOCALQUEUE) or pod_set.component.admitted:
                return ""
            name = kueue.DEFAULT_QUEUE if cycle.suppose(BY_DEFAULT, True) else ""
        if name and not cycle.require(*QUEUE_KINDS):
            cycle.ignored.add(kueue.quota_of(name))
            return ""
        if name and cycle.view_of(LOCALQUEUE).absent:
            cycle.ignored.add(f"Kueue's queue {name[:63]}, as Kueue is not installed")
            return ""
        return name

    def _seat(
        self, namespace: str, local: str, pod_sets: Sequence[PodSet]
    ) -> Iterator[tuple[PodSet, PodSet]]:
        """Each pod set, and the same as its flavors leave it."""
        queue, assigner = (
            self._session.queue_name(namespace, local),
            self._session.open(namespace, local),
        )
        if isinstance(assigner, Closed):
            self._seats |= dict.fromkeys(pod_sets, _Seat(queue, {}, assigner.reason))
            return
        self.cycle.budget.spend(len(pod_sets) * (50 + 20 * len(assigner.member.quota)))
        found = assigner.assign([_ask(each) for each in pod_sets])
        if found.refusal:
            self.cycle.doubts.update([EXCLUDED] * found.is_uncovered)
            self._seats |= dict.fromkeys(pod_sets, _Seat(queue, {}, found.refusal))
            return
        if found.has_spare_flavors:
            self.cycle.doubts.add(MORE_MAY_FIT)
        self.cycle.ignored.update(
            _unmodelled(assigner, found.flavors, is_short=bool(found.shortage))
        )
        blocked = self._blocked(assigner, pod_sets[0])
        for old, flavors in zip(pod_sets, found.flavors, strict=True):
            new = old
            for flavor in map(assigner.flavors.__getitem__, sorted(set(flavors.values()))):
                new = new.changed(tolerations=new.spec.tolerations + flavor.spec.tolerations)
                new = new.selecting(flavor.spec.node_labels, "ResourceFlavor", flavor.key)
            self._seats[new] = _Seat(queue, flavors, blocked)
            yield old, new

    def _blocked(self, assigner: Assigner, pod_set: PodSet) -> str:
        if assigner.queue.spec.queueing_strategy != "StrictFIFO":
            return ""
        name, priority = assigner.queue.key, float(pod_set.spec.priority or 0)
        if kueue.PRIORITY_LABEL in pod_set.labels:
            priority = -math.inf if self.cycle.suppose(ITS_PRIORITY, True) else math.inf
        ahead = self._session.ahead_of(name, (-priority, math.inf))
        return f"it keeps strict order, and has {ahead} waiting ahead" if ahead else ""

    def _limit(
        self, unit: Mapping[PodSet, int], earlier: Mapping[PodSet, int]
    ) -> QueueLimit | None:
        for seat in filter(None, map(self._seats.get, unit)):
            if seat.refusal:
                return refusal_of(SYSTEM, seat.queue, seat.refusal)
        taken, limits = self._charge(earlier), []
        for (queue, cell), amount in (+self._charge(unit)).items():
            line = self._session.line(queue, cell)
            units = min(max(line.left - taken[queue, cell], 0) // amount, MAX_REPLICAS)
            limits.append(limit_of(SYSTEM, queue, line, units))
        return min(limits, key=lambda each: each.replicas, default=None)

    def _charge(self, pods: Mapping[PodSet, int]) -> Counter[tuple[str, Cell]]:
        charge: Counter[tuple[str, Cell]] = Counter()
        for pod_set, count in pods.items():
            queue, flavors, _ = self._seats.get(pod_set, _Seat("", {}))
            for resource, flavor in flavors.items():
                amount = 1 if resource == "pods" else pod_set.request[resource]
                charge[queue, (flavor, resource)] += amount * count
        return charge


def _ask(pod_set: PodSet) -> Ask:
    pods = max(pod_set.replicas, 1)
    return Ask(
        pod_set.spec, {name: n * pods for name, n in pod_set.request.items()} | {"pods": pods}
    )


def _unmodelled(
    assigner: Assigner, chosen: Sequence[Mapping[str, str]], *, is_short: bool
) -> Iterator[str]:
    spec = assigner.queue.spec
    if spec.admission_checks or spec.admission_checks_strategy.admission_checks:
        yield "Kueue's admission checks"
    if any(assigner.flavors[name].spec.topology_name for each in chosen for name in each.values()):
        yield "Kueue's topology-aware scheduling"
    policies = {spec.preemption.reclaim_within_cohort, spec.preemption.within_cluster_queue}
    if is_short and policies - {"", "Never"}:
        yield "Kueue's preemption"
