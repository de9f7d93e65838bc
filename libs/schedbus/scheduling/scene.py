"""What every part of one estimate looks at."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from schedbus.model.meta import LabelSelector, Requirement
from schedbus.model.node import Node
from schedbus.model.pod import Pod
from schedbus.scheduling.budget import Budget, weight
from schedbus.scheduling.layout import Groups, Mask
from schedbus.scheduling.rooms import Reason
from schedbus.scheduling.shape import Shape
from schedbus.scheduling.table import NodeTable

T = TypeVar("T")

_SET_BY_CONTROLLERS = frozenset(
    {"pod-template-hash", "controller-revision-hash", "batch.kubernetes.io/controller-uid"}
)


class Rule(Protocol):
    """A rule that ties a pod's place to those of other pods."""

    reason: Reason
    moved_by: set[Shape]
    """The shapes whose new pods can change what it allows."""

    def allowed(self) -> Mask: ...
    def allows(self, row: int) -> bool: ...
    def add(self, row: int, count: int) -> None:
        """Note new pods of a shape in `moved_by`."""


@dataclass
class Scene:
    table: NodeTable
    pods: Mapping[str, Sequence[Pod]]
    shapes: Sequence[Shape]
    selector: LabelSelector
    budget: Budget
    doubts: set[str] = field(default_factory=set)
    """Why the count is not exact."""

    def domains(self, key: str) -> Groups:
        self.budget.spend(50 + len(self.table.layout) // 50)
        return self.table.layout.domains(key, self.budget)

    def residents(self, steps: int) -> Iterator[tuple[int, Pod]]:
        """Each pod that holds a place, with its node's row. `steps` is the work for each."""
        rows = self.table.layout.rows
        for name, pods in self.pods.items():
            if (row := rows.get(name)) is not None:
                self.budget.spend(1 + steps * len(pods))
                yield from ((row, pod) for pod in pods if not pod.finished)

    def judge_nodes(self, shape: Shape, judge: Callable[[Node], T]) -> tuple[Groups, list[T]]:
        """Ask about one node of each group that the shape's node rules cannot tell apart."""
        spec, layout = shape.spec, self.table.layout
        terms = spec.node_affinity or ()
        tests = [Requirement(key, "In", (value,)) for key, value in spec.node_selector.items()]
        tests += self.selector.match_expressions
        tests += (each for term in terms for each in term.match_expressions)
        names = [name for term in terms for each in term.match_fields for name in each.values]
        groups = layout.alike(tests, [spec.node_name, *names], self.budget)
        rules = (terms, spec.node_selector, spec.tolerations, self.selector)
        self.budget.spend(len(groups) * 5 * weight(rules))
        return groups, [judge(layout.nodes[row]) for row in groups.first_rows]

    def with_own_labels(
        self,
        selector: LabelSelector | None,
        shape: Shape,
        same: Sequence[str],
        different: Sequence[str] = (),
    ) -> LabelSelector | None:
        """Fold `matchLabelKeys` and `mismatchLabelKeys` into a selector, as admission does."""
        if selector is None:
            return None
        for key in _SET_BY_CONTROLLERS.intersection([*same, *different]) - shape.labels.keys():
            self.doubts.add(f"a rule depends on the label {key}, which a controller will set")
        added = tuple(
            Requirement(key, operator, (shape.labels[key],))
            for keys, operator in ((same, "In"), (different, "NotIn"))
            for key in keys
            if key in shape.labels
        )
        return LabelSelector(selector.match_labels, selector.match_expressions + added)
