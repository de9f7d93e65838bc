"""What `why` is asked about: which waiting work that is, and what to say if there is none."""

from collections.abc import Iterator

from schedbus.kinds import PENDINGPOD
from schedbus.kinds.waiting import CONTROLLER_KINDS
from schedbus.model.errors import InputError
from schedbus.model.meta import Object, is_object_name, object_key
from schedbus.model.pod import Pod
from schedbus.model.waiting import Cause, Explanation, WhyQuery
from schedbus.model.workloads import Job
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.framework import Profile
from schedbus.scheduling.solve.explain.backlog import Backlog, Entry

_SHORT_NAMES = {
    "bcj": "broadcastjob",
    "cj": "cronjob",
    "deploy": "deployment",
    "ds": "daemonset",
    "lws": "leaderworkerset",
    "pg": "podgroup",
    "po": "pod",
    "rs": "replicaset",
    "sts": "statefulset",
    "vcjob": "job",
    "vj": "job",
    "wl": "workload",
}


class Target:
    def __init__(self, query: WhyQuery) -> None:
        word = query.kind.lower().partition(".")[0]
        if not (word.isalnum() and len(word) <= 63 and is_object_name(query.name)):
            asked = f"{query.kind[:80]}/{query.name[:253]}"
            raise InputError(f"{asked!r} is not like pod/NAME or deployment/NAME")
        if not is_object_name(query.namespace):
            raise InputError(f"{query.namespace[:80]!r} is not the name of a namespace")
        self._word = _SHORT_NAMES.get(word, word)
        self.kind, self.name, self._namespace = query.kind, query.name, query.namespace
        """The kind is spelled as the cluster does, once something of it has been seen."""
        self.key = object_key(query.namespace, query.name)
        self.is_pod = self._is_kind("Pod")

    def entries(self, backlog: Backlog) -> list[Entry]:
        """Oldest first. A pod of a group waits with it, and any other pod waits alone."""
        if not self.is_pod:
            found = (each for each in backlog.entries() if self._covers(each, backlog))
            return sorted(found, key=lambda each: each.cursor)
        for entry in backlog.entries():
            for pod in entry.work.pods:
                if pod.metadata.name == self.name:
                    return [entry if entry.plugin else backlog.alone(pod)]
        return []

    def placed(self, pod: Pod) -> Explanation:
        node, phase = pod.spec.node_name, pod.status.phase
        if pod.finished:
            message = f"It ran on {node}, and has {phase.lower()}."
        elif phase == "Running":
            message = f"It runs on {node}."
        else:
            message = f"It is bound to {node}, whose kubelet has yet to start it."
        return self._answer(Cause(code="none", message=message), node)

    def at_rest(self, cycle: CycleState, profile: Profile) -> Explanation | None:
        """For an object that the state knows, and of which nothing waits for a node."""
        if self.is_pod:
            is_known = self.key in cycle.objects(PENDINGPOD)
            ended = Cause(code="none", message="It has ended or been deleted, and needs no node.")
            return self._answer(ended) if is_known else None
        for obj in self._objects(cycle, profile):
            if isinstance(obj, Job) and obj.spec.suspend and obj.key == self.key:
                remedy = "Set its spec.suspend to false, unless a queue is to do that."
                return self._answer(Cause(code="gated", message="It is suspended.", remedy=remedy))
            return self._answer(Cause(code="none", message="None of its pods waits for a node."))
        return None

    def _objects(self, cycle: CycleState, profile: Profile) -> Iterator[Object]:
        """Itself, or the controllers that it owns."""
        for kind in profile.kinds:
            if self._is_kind(kind.resource.kind) and (obj := cycle.objects(kind).get(self.key)):
                yield obj
        for kind in CONTROLLER_KINDS:
            found = cycle.objects(kind).find("namespace", self._namespace)
            cycle.budget.spend(len(found))
            for each in found:
                if any(self._is(e.kind, e.name) for e in each.metadata.owner_references):
                    yield each

    def _covers(self, entry: Entry, backlog: Backlog) -> bool:
        work = entry.work
        if self._is(work.kind, work.name):
            return True
        if work.source and self._is(work.source_kind or work.kind, work.source.metadata.name):
            return True
        if any(self._is(each.kind, each.controller.metadata.name) for each in entry.unmade):
            return True
        members = [*filter(None, [work.source]), *(each.controller for each in entry.unmade)]
        members += {
            (pod.metadata.controller or pod.metadata).uid: pod for pod in work.pods
        }.values()
        return any(self._is(e.kind, e.name) for each in members for e in backlog.owners(each))

    def _is(self, kind: str, name: str) -> bool:
        return name == self.name and self._is_kind(kind)

    def _is_kind(self, kind: str) -> bool:
        if is_it := self._word in (kind.lower(), f"{kind.lower()}s"):
            self.kind = kind
        return is_it

    def _answer(self, cause: Cause, node: str = "") -> Explanation:
        return Explanation(
            kind=self.kind,
            namespace=self._namespace,
            name=self.name,
            pods=0,
            minimum=0,
            queue="",
            since=None,
            cause=cause,
            others=[],
            scheduler_says="",
            node=node,
        )
