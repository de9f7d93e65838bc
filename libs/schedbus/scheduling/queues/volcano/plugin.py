"""Applies Volcano's queues to estimates and to waiting work."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from schedbus.kinds import PENDINGPOD, PODGROUP
from schedbus.kinds.queues import VOLCANO_CONFIG, VOLCANO_QUEUE
from schedbus.model import volcano
from schedbus.model.estimates import MAX_REPLICAS
from schedbus.model.meta import ObjectMeta, object_key
from schedbus.model.pod import Pod
from schedbus.model.queues import QueueLimit, QueueShare
from schedbus.model.volcano import PodGroup, group_key
from schedbus.model.volcano_config import SchedulerConfig, default_config, read_config
from schedbus.model.waiting import Cause
from schedbus.scheduling.framework import Demand, QueuePlugin
from schedbus.scheduling.memo import cached_property
from schedbus.scheduling.pod_set import PodSet, total_request
from schedbus.scheduling.queues.lines import Line, limit_of, refusal_of, tightest
from schedbus.scheduling.queues.volcano import groups
from schedbus.scheduling.queues.volcano.ledger import Ledger, Members, counted
from schedbus.scheduling.queues.volcano.session import Session
from schedbus.scheduling.queues.volcano.table import LedgerTable
from schedbus.scheduling.queues.volcano.unmodelled import NO_QUEUES, unmodelled
from schedbus.scheduling.state.resources import ResourceTable
from schedbus.scheduling.work import Work

SYSTEM = "volcano"
ASSUMED = "Volcano's ConfigMap was not found or cannot be read, so its defaults were assumed"

Pods = Mapping[PodSet, int]


class Volcano(QueuePlugin):
    kinds = (PODGROUP, VOLCANO_QUEUE, VOLCANO_CONFIG, PENDINGPOD)
    tables = (LedgerTable, ResourceTable)

    def schedules(self, pod_set: PodSet) -> bool:
        meta = pod_set.component.template.metadata
        return _is_volcanos(pod_set.spec.scheduler_name, meta) and self._runs

    def queue_limit(self, demand: Demand) -> QueueLimit | None:
        limits = (
            self._limit(name, pods, demand) for name, pods in self._by_queue(demand.unit).items()
        )
        found = min(filter(None, limits), key=lambda each: each.replicas, default=None)
        if found and self._config is None:
            found.assumed = ASSUMED
        return found

    def queue_admits(self, demand: Demand, pod_set: PodSet, after: Pods) -> int:
        if not self.schedules(pod_set):
            return MAX_REPLICAS
        name, coming = self._queue_for(pod_set), _replicas(demand.coming)
        unit = self._by_queue(demand.unit)[name]
        if self._session.obstacle(name):
            return 0
        if (entry := self._enqueue(name, unit, coming)) and not entry.replicas:
            return 0
        found = self._allocate(name, {pod_set: 1}, {**coming, **after})
        return found.replicas if found else MAX_REPLICAS

    def queue_of(self, pod: Pod) -> str:
        key = group_key(pod.metadata)
        group = self.cycle.objects(PODGROUP).get(key) if key else None
        return group.queue if group else ""

    def waiting(self, pods: Sequence[Pod], namespace: str = "") -> Iterable[Work]:
        own = [
            pod
            for pod in pods
            if group_key(pod.metadata) and _is_volcanos(pod.spec.scheduler_name, pod.metadata)
        ]
        every = self.cycle.objects(PODGROUP).values()
        self.cycle.budget.spend(len(pods) + 2 * len(every))
        if not self.cycle.require(PODGROUP):
            return ()
        named = {group_key(pod.metadata) for pod in own}
        # Only these can be waiting, and the ledger would load every pod of the cluster.
        chosen = [
            each
            for each in every
            if namespace in ("", each.metadata.namespace)
            and (each.status.phase in groups.WAITING_PHASES or each.key in named)
        ]
        return groups.waiting_groups(chosen, own, self._ledger.members if chosen else {})

    def causes(self, work: Work) -> Iterator[Cause]:
        if not isinstance(group := work.source, PodGroup):
            message = f"Its pods name the PodGroup {work.name[:253]}, which does not exist."
            yield Cause(code="gang", message=message, remedy="Create that PodGroup.")
            return
        yield from groups.gang_causes(work, group, self._ledger.members.get(group.key, Members()))
        for cause in groups.queue_causes(work, group, self._session) if self._runs else ():
            cause.message += "" if self._config else f" {ASSUMED}."
            yield cause

    def shares(self) -> Iterator[QueueShare]:
        for name in sorted(self.cycle.objects(VOLCANO_QUEUE)):
            limit = self._session.tree.limits.get(name, {})
            limit = {key: amount for key, amount in limit.items() if key != "pods"}
            deserved = self._session.deserved(name)
            yield QueueShare(system=SYSTEM, name=name, limit=limit, deserved=deserved)

    @cached_property
    def _runs(self) -> bool:
        """Volcano's scheduler makes the queue `default` when it starts."""
        if not (queues := self.cycle.objects(VOLCANO_QUEUE)):
            self.cycle.ignored.add(NO_QUEUES)
        return bool(queues)

    @cached_property
    def _config(self) -> SchedulerConfig | None:
        if not self.cycle.view_of(VOLCANO_CONFIG).watched:
            return None
        maps = self.cycle.objects(VOLCANO_CONFIG).values()
        return next((read_config(each.data.conf) for each in maps), None)

    @cached_property
    def _ledger(self) -> Ledger:
        return self.cycle.state.table(LedgerTable).ledger(self.cycle)

    @cached_property
    def _session(self) -> Session:
        config = self._config or default_config(
            "proportion" if self.cycle.suppose(ASSUMED, True) else "capacity"
        )
        queues = self.cycle.objects(VOLCANO_QUEUE)
        self.cycle.ignored.update(unmodelled(config, queues.values()))
        return Session(config, queues, self._ledger, self.cycle.budget)

    def _group_of(self, pod_set: PodSet) -> PodGroup | None:
        name = pod_set.component.template.metadata.annotations.get(volcano.GROUP_ANNOTATION)
        return self.cycle.objects(PODGROUP).get(object_key(pod_set.namespace, name or ""))

    def _queue_for(self, pod_set: PodSet) -> str:
        if group := self._group_of(pod_set):
            return group.queue
        return _named_queue(pod_set.component.template.metadata) or volcano.DEFAULT_QUEUE

    def _by_queue(self, pods: Pods) -> dict[str, dict[PodSet, int]]:
        found: dict[str, dict[PodSet, int]] = {}
        for pod_set, size in pods.items():
            if self.schedules(pod_set):
                found.setdefault(self._queue_for(pod_set), {})[pod_set] = size
        return found

    def _limit(self, name: str, unit: Pods, demand: Demand) -> QueueLimit | None:
        if obstacle := self._session.obstacle(name):
            return refusal_of(SYSTEM, name, obstacle[0])
        coming = _replicas(demand.coming)
        limits = (self._allocate(name, unit, coming), self._enqueue(name, unit, coming))
        return min(filter(None, limits), key=lambda each: each.replicas, default=None)

    def _allocate(self, name: str, unit: Pods, earlier: Pods) -> QueueLimit | None:
        each = {key: amount for key, amount in total_request(unit).items() if amount}
        lines = self._session.allocate_lines(name, frozenset(each))
        line = tightest(self._after(name, lines, earlier), each)
        return limit_of(SYSTEM, name, line, line.units(each)) if line else None

    def _enqueue(self, name: str, unit: Pods, earlier: Pods) -> QueueLimit | None:
        first = next(iter(unit))
        if (group := self._group_of(first)) and group.is_enqueued:
            return None
        minimum = counted(group.spec.min_resources) if group else total_request(_minimum(unit))
        line = tightest(self._after(name, self._session.enqueue_lines(name), earlier), minimum)
        # Each set is a group, as is each bare pod. The pods of one group are checked but once.
        is_one_group = group or (sum(unit.values()) == 1 and first.component.replicas is not None)
        if line is None or (is_one_group and line.units(minimum)):
            return None
        return limit_of(SYSTEM, name, line, line.units(minimum))

    def _after(self, name: str, lines: Iterable[Line], earlier: Pods) -> list[Line]:
        taken = Counter(total_request(self._by_queue(earlier).get(name, {})))
        return [replace(each, left=each.left - taken[each.resource]) for each in lines]


def _is_volcanos(scheduler: str, meta: ObjectMeta) -> bool:
    """Its scheduler can be given another name, and then the pod's marks tell."""
    if scheduler in ("", "default-scheduler"):
        return False
    return scheduler == "volcano" or bool(_named_queue(meta))


def _named_queue(meta: ObjectMeta) -> str:
    return meta.annotations.get(volcano.QUEUE) or meta.labels.get(volcano.QUEUE_LABEL, "")


def _replicas(pod_sets: Iterable[PodSet]) -> dict[PodSet, int]:
    return {each: each.replicas for each in pod_sets}


def _minimum(unit: Pods) -> dict[PodSet, int]:
    """The pods whose requests make up a new group's `minResources`."""
    pods = {}
    for each, size in unit.items():
        whole = each.replicas if volcano.JOB_LABEL in each.labels else size
        pods[each] = whole if each.component.minimum is None else each.component.minimum
    gangs = [each.component.gang.minimum for each in unit if each.component.gang]
    for each in unit:
        short = max(gangs, default=0) - sum(pods.values())
        pods[each] += max(min(short, each.replicas - pods[each]), 0)
    return pods
