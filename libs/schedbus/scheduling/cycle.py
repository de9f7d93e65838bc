"""What every part of one question looks at."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self, TypeVar

import msgspec

from schedbus.kinds import Kind
from schedbus.model.errors import NotReadyError
from schedbus.model.labels import selects
from schedbus.model.meta import LabelSelector, Object, Requirement
from schedbus.model.node import Node
from schedbus.model.pod import NodeSelectorTerm, Pod
from schedbus.scheduling.budget import Budget, weight
from schedbus.scheduling.memo import cached_property
from schedbus.scheduling.pod_set import Assignment, PodSet
from schedbus.scheduling.state.cluster import ClusterState
from schedbus.scheduling.state.nodes import Groups, NodeIndex
from schedbus.scheduling.state.objects import ObjectStore

T = TypeVar("T")
ObjectT = TypeVar("ObjectT", bound=Object)

_SET_BY_CONTROLLERS = frozenset(
    {"pod-template-hash", "controller-revision-hash", "batch.kubernetes.io/controller-uid"}
)


class KindView(msgspec.Struct, frozen=True, gc=False):
    """How far the state's objects of one kind can be relied on."""

    watched: bool = True
    """False if the cluster may have some that nobody follows for us."""
    absent: bool = False
    """The API server has no such resource."""
    problem: str = ""
    """Why they may be out of date."""
    as_of: datetime | None = None
    stub: str = ""
    """The key of one that is known only in part."""
    is_whole: bool = True
    """They are all that there were at one moment. Between two markers, that is not known."""

    @property
    def known(self) -> bool:
        """Whether they have ever been seen whole."""
        return self.watched and not (self.problem and self.as_of is None)


@dataclass
class CycleState:
    state: ClusterState
    budget: Budget = field(default_factory=Budget)
    selector: LabelSelector = field(default_factory=LabelSelector)
    """The query's own choice of nodes."""
    view_of: Callable[[Kind[Any]], KindView] = lambda kind: KindView()
    allow_stale: bool = False
    pod_sets: Sequence[PodSet] = ()
    """All that will be placed, once they have been admitted, and those of `earlier`."""
    earlier: Sequence[Assignment] = ()
    """New pods that have their nodes before any of the question's own, as held ones do."""
    doubts: set[str] = field(default_factory=set)
    """Why the count is not exact."""
    ignored: set[str] = field(default_factory=set)
    """What may apply, and is not modelled."""
    warnings: set[str] = field(default_factory=set)
    """Why pods that are placed may not run."""
    read: dict[str, KindView] = field(default_factory=dict)
    """The kinds that the answer rests on."""
    claim_users: int = 0
    """How many running pods were found to share a claim with the new ones."""
    guesses: set[str] = field(default_factory=set)
    """What was supposed, each as the doubt that it would be."""
    flipped: str = ""
    """The one guess to make the other way."""

    def afresh(self, state: ClusterState, flipped: str = "") -> "CycleState":
        """For another pass over the same question, which adds to the same `read` and `ignored`."""
        question = (self.budget, self.selector, self.view_of, self.allow_stale)
        return CycleState(
            state,
            *question,
            earlier=self.earlier,
            ignored=self.ignored,
            read=self.read,
            flipped=flipped,
        )

    def consider(self, pod_sets: Iterable[PodSet]) -> Self:
        """Have the rules that are made from now on prepare for these."""
        self.pod_sets = list(dict.fromkeys([*(each.pod_set for each in self.earlier), *pod_sets]))
        return self

    def suppose(self, doubt: str, default: bool) -> bool:
        """Guess at what no object tells. The answer has this doubt if the guess changes it."""
        self.guesses.add(doubt)
        return default != (doubt == self.flipped)

    @cached_property
    def nominated(self) -> list[tuple[int, Pod]]:
        """The waiting pods that hold room against the new ones, each with the row that it holds."""
        waiting, rows = self.state.nominated, self.index.rows
        if not (waiting and self.pod_sets):
            return []
        self.budget.spend(3 * len(waiting))
        priorities = [each.spec.priority or 0 for each in self.pod_sets]
        own = {each.component.template.metadata.uid for each in self.pod_sets} - {""}
        found = [
            (rows[pod.status.nominated_node_name], pod)
            for pod in waiting
            if pod.status.nominated_node_name in rows
            and (pod.spec.priority or 0) >= min(priorities)
            and pod.metadata.uid not in own
        ]
        if any((pod.spec.priority or 0) < max(priorities) for _, pod in found):
            self.doubts.add("a nominated pod holds room against only some of these pods")
        return found

    @property
    def index(self) -> NodeIndex:
        return self.state.index

    def require(self, *kinds: Kind[Any]) -> bool:
        """Make the answer rest on these kinds. Only a kind that is required can hold it up.

        Returns whether all are watched. One that is not reads as empty, and `ignored` names it.
        """
        watched, problems = True, []
        for kind in kinds:
            if (view := self.read.get(kind.name)) is None:
                view = self._first_look(kind)
                problems += [view.problem] if view.problem else []
            watched &= view.watched
        if problems and not self.allow_stale:
            raise NotReadyError(f"not ready: {'; '.join(problems)}")
        return watched

    def _first_look(self, kind: Kind[Any]) -> KindView:
        view = self.read[kind.name] = self.view_of(kind)
        if not view.watched:
            self.ignored.add(f"{kind.name} objects, which are not watched")
        elif view.stub:
            self.doubts.add(
                f"the {kind.name} {view.stub} is known only in part: see `schedbus status`"
            )
        return view

    def freshness(self) -> tuple[datetime | None, bool]:
        """When all that has been read was last confirmed, and whether any of it is stale."""
        views = [view for view in self.read.values() if view.watched and not view.absent]
        times = [view.as_of for view in views if view.as_of]
        as_of = min(times) if times and len(times) == len(views) else None
        return as_of, any(view.problem for view in views)

    def objects(self, kind: Kind[ObjectT]) -> ObjectStore[ObjectT]:
        """A kind that the caller has declared."""
        self.require(kind)
        return self.state.objects(kind)

    def domains(self, key: str) -> Groups:
        self.budget.spend(50 + len(self.index) // 50)
        return self.index.domains(key, self.budget)

    def running(self, pods: Collection[Pod], steps: int = 1) -> Iterator[tuple[int, Pod]]:
        """Those of these pods that hold a place, with their rows. `steps` is the work for each."""
        rows = self.index.rows
        for at, pod in enumerate(pods):
            if not at % 256:
                self.budget.spend(steps * min(256, len(pods) - at))
            if (row := rows.get(pod.spec.node_name)) is not None and not pod.finished:
                yield row, pod

    def selected_pods(
        self, selector: LabelSelector | None, namespaces: Sequence[str] | None = None
    ) -> Iterator[tuple[int, Pod]]:
        """The running pods that match, read through whichever index has the fewest candidates."""
        if selector is None:
            return
        pods = self.state.pods()
        wanted = [(e.key, e.values) for e in selector.match_expressions if e.operator == "In"]
        wanted += [(key, (value,)) for key, value in selector.match_labels.items()]
        ways = [[pods.find("label", (key, v)) for v in set(values)] for key, values in wanted]
        if namespaces is not None:
            ways.append([pods.find("namespace", name) for name in set(namespaces)])
        steps, within = 1 + weight(selector), set(namespaces or ())
        for candidates in min(ways, key=lambda way: sum(map(len, way)), default=[pods.values()]):
            for row, pod in self.running(candidates, steps):
                meta = pod.metadata
                if (namespaces is None or meta.namespace in within) and selects(
                    selector, meta.labels
                ):
                    yield row, pod

    def judge_nodes(
        self,
        judge: Callable[[Node], T],
        terms: Sequence[NodeSelectorTerm] = (),
        labels: Mapping[str, str] | None = None,
        *,
        name: str = "",
        steps: int = 0,
    ) -> tuple[Groups, list[T]]:
        """Ask about one node of each group that these, the taints and the query cannot tell apart.

        `steps` is the work of one judgement, beyond that of checking the terms and labels.
        """
        tests = [Requirement(key, "In", (value,)) for key, value in (labels or {}).items()]
        tests += self.selector.match_expressions
        tests += (each for term in terms for each in term.match_expressions)
        names = [value for term in terms for each in term.match_fields for value in each.values]
        groups = self.index.alike(tests, [name, *names], self.budget)
        self.budget.spend(len(groups) * 5 * (steps + weight((terms, labels, self.selector))))
        return groups, [judge(self.index.nodes[row]) for row in groups.first_rows]

    def with_own_labels(
        self,
        selector: LabelSelector | None,
        pod_set: PodSet,
        same: Sequence[str],
        different: Sequence[str] = (),
    ) -> LabelSelector | None:
        """Fold `matchLabelKeys` and `mismatchLabelKeys` into a selector, as admission does."""
        if selector is None:
            return None
        labels = pod_set.labels
        for key in _SET_BY_CONTROLLERS.intersection([*same, *different]) - labels.keys():
            self.doubts.add(f"a rule depends on the label {key}, which a controller will set")
        added = tuple(
            Requirement(key, operator, (labels[key],))
            for keys, operator in ((same, "In"), (different, "NotIn"))
            for key in keys
            if key in labels
        )
        return LabelSelector(selector.match_labels, selector.match_expressions + added)
