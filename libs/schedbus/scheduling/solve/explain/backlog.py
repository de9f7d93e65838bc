"""All the work that waits: one entry for each group, else controller, else bare pod."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from schedbus.kinds import NODE, PENDINGPOD, POD, REPLICASET
from schedbus.kinds.waiting import CONTROLLER_KINDS
from schedbus.model.errors import NotReadyError
from schedbus.model.estimates import Component
from schedbus.model.meta import Object, OwnerReference, object_key
from schedbus.model.pod import Pod
from schedbus.model.waiting import WaitingItem
from schedbus.model.workloads import PodController, ReplicaSet
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.framework import Profile, QueuePlugin
from schedbus.scheduling.work import Work

_BY_KIND = {(each.resource.group, each.resource.kind): each for each in CONTROLLER_KINDS}


class Unmade(NamedTuple):
    """The pods that one controller should have made by now."""

    controller: PodController
    kind: str
    component: Component

    @property
    def since(self) -> datetime | None:
        """Nothing tells when a controller that has some pods came to want more."""
        controller = self.controller
        if isinstance(controller, ReplicaSet) and controller.failure:
            return controller.failure.last_transition_time
        return None if controller.pods_made else controller.metadata.creation_timestamp


@dataclass
class Entry:
    work: Work
    plugin: QueuePlugin | None = None
    """The one whose group it is."""
    unmade: list[Unmade] = field(default_factory=list)

    @property
    def to_come(self) -> Sequence[Component]:
        return self.work.to_come or [each.component for each in self.unmade]

    @property
    def cursor(self) -> str:
        """Entries sort by it, oldest first."""
        return cursor_of(self.work)


def cursor_of(work: Work | WaitingItem) -> str:
    since = f"{work.since.timestamp():012.0f}" if work.since else "unknown"
    return f"{since} {work.namespace} {work.name} {work.kind}"


class Backlog:
    """Raises NotReadyError unless the state knows every unbound pod."""

    def __init__(self, cycle: CycleState, profile: Profile, namespace: str = "") -> None:
        self._cycle, self._namespace = cycle, namespace
        if not cycle.require(POD, NODE, PENDINGPOD):
            raise NotReadyError(f"not ready: no watcher follows the kind {PENDINGPOD.name}")
        self.plugins = [each(cycle) for each in profile.admission if issubclass(each, QueuePlugin)]
        store = cycle.objects(PENDINGPOD)
        found = store.find("namespace", namespace) if namespace else store.values()
        cycle.budget.spend(3 * len(found))
        self._pods = [e for e in found if not (e.metadata.deletion_timestamp or e.finished)]

    def entries(self) -> list[Entry]:
        """In no fixed order."""
        groups, pods = [], {pod.key: pod for pod in self._pods}
        for plugin in self.plugins:
            for work in plugin.waiting(list(pods.values()), self._namespace):
                groups.append(Entry(work, plugin))
                for pod in work.pods:
                    pods.pop(pod.key, None)
        return groups + self._by_controller(pods.values(), self._outside(groups))

    def alone(self, pod: Pod) -> Entry:
        meta = pod.metadata
        queue, since = self.queue_of(pod), meta.creation_timestamp
        return Entry(Work("Pod", meta.namespace, meta.name, since, [pod], queue=queue))

    def owners(self, obj: Object) -> Iterator[OwnerReference]:
        """Its owners, and those of each that is a controller whose kind we follow."""
        for owner in obj.metadata.owner_references:
            yield owner
            if controller := self._controller(obj.metadata.namespace, owner):
                yield from controller.metadata.owner_references

    def _outside(self, groups: Sequence[Entry]) -> list[Unmade]:
        """Hands each group the pods that its controller has not made, and returns the others."""
        if not (unmade := {each.controller.metadata.uid: each for each in self._unmade()}):
            return []
        for entry in groups:
            members = [*entry.work.pods, *filter(None, [entry.work.source])]
            uids = {owner.uid for each in members for owner in each.metadata.owner_references}
            entry.unmade += (unmade.pop(uid) for uid in sorted(uids & unmade.keys()))
        return list(unmade.values())

    def _unmade(self) -> Iterator[Unmade]:
        short: list[tuple[str, PodController]] = [
            (kind.resource.kind, controller)
            for kind in CONTROLLER_KINDS
            for controller in self._cycle.objects(kind).find("short", "")
            if self._namespace in ("", controller.metadata.namespace)
        ]
        # A controller's own count lags behind the pods that it has just made.
        seen = dict.fromkeys((controller.metadata.uid for _, controller in short), 0)
        for pod in self._pods if short else ():
            if (owner := pod.metadata.controller) and owner.uid in seen:
                seen[owner.uid] += 1
        for kind, controller in short:
            meta, template = controller.metadata, controller.spec.template
            missing = controller.pods_wanted - max(controller.pods_made, seen[meta.uid])
            if template and missing > 0:
                component = Component(
                    name=meta.name, namespace=meta.namespace, template=template, replicas=missing
                )
                yield Unmade(controller, kind, component)

    def _by_controller(self, pods: Iterable[Pod], unmade: Iterable[Unmade]) -> list[Entry]:
        entries, owned = [], dict[tuple[str, str], list[Pod]]()
        for pod in pods:
            if owner := pod.metadata.controller:
                owned.setdefault((pod.metadata.namespace, owner.uid), []).append(pod)
            else:
                entries.append(self.alone(pod))
        workloads: dict[tuple[str, str, str], tuple[list[Pod], list[Unmade]]] = {}
        for (namespace, _), members in owned.items():
            owner = members[0].metadata.controller or OwnerReference()
            name = _workload(owner.kind, owner.name, self._controller(namespace, owner))
            workloads.setdefault((namespace, *name), ([], []))[0].extend(members)
        for each in unmade:
            meta = each.controller.metadata
            name = _workload(each.kind, meta.name, each.controller)
            workloads.setdefault((meta.namespace, *name), ([], []))[1].append(each)
        return entries + [self._entry(*key, *parts) for key, parts in workloads.items()]

    def _entry(
        self, namespace: str, kind: str, name: str, pods: list[Pod], unmade: list[Unmade]
    ) -> Entry:
        times = [pod.metadata.creation_timestamp for pod in pods] + [e.since for e in unmade]
        since = min(filter(None, times), default=None)
        queue = self.queue_of(pods[0]) if pods else ""
        return Entry(Work(kind, namespace, name, since, pods, queue=queue), unmade=unmade)

    def _controller(self, namespace: str, owner: OwnerReference) -> PodController | None:
        kind: Any = _BY_KIND.get((owner.group, owner.kind))
        found = kind and self._cycle.objects(kind).get(object_key(namespace, owner.name))
        return found if found and found.metadata.uid == owner.uid else None

    def queue_of(self, pod: Pod) -> str:
        return next(filter(None, (plugin.queue_of(pod) for plugin in self.plugins)), "")


def _workload(kind: str, name: str, controller: PodController | None) -> tuple[str, str]:
    """A Deployment's ReplicaSets are one workload, under the name that its author knows."""
    is_replicaset = controller and kind == REPLICASET.resource.kind
    owner = controller.metadata.controller if controller and is_replicaset else None
    return (owner.kind, owner.name) if owner else (kind, name)
