"""Whether a pod may run on a node at all, whatever else runs there."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import msgspec
import numpy as np

from schedbus.model.labels import satisfies, selects
from schedbus.model.meta import Requirement
from schedbus.model.node import CORDON, Node, Taint
from schedbus.model.pod import NodeSelectorTerm, PodSpec, Toleration
from schedbus.scheduling.budget import weight
from schedbus.scheduling.capacity import NodeCapacity, Reason
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.framework import Rule
from schedbus.scheduling.pod_set import Assignment, PodSet
from schedbus.scheduling.state.nodes import Groups, Mask

T = TypeVar("T")

_RULE = "node-selection"
NOT_SELECTED = Reason(_RULE, "not-selected", "not selected")
OTHER_NODE = Reason(_RULE, "node-name", "nodeName names another node")
CORDONED = Reason(_RULE, "cordoned", "cordoned")
SELECTOR = Reason(_RULE, "node-selector", "nodeSelector does not match")
AFFINITY = Reason(_RULE, "node-affinity", "node affinity does not match")

_DECIMAL = re.compile(r"0|-?[1-9][0-9]*")
_LABEL_VALUE = re.compile(r"([A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?)?")


class NodeSelection(Rule):
    def limit(self, pod_set: PodSet, capacity: NodeCapacity) -> None:
        spec, cycle = pod_set.spec, self.cycle
        asked = spec.node_name, spec.node_selector, spec.node_affinity, spec.tolerations
        key = msgspec.json.encode([_RULE, cycle.selector, asked])
        capacity.merge(cycle.index.derived(key, lambda: self._alone(spec)))

    def _alone(self, spec: PodSpec) -> NodeCapacity:
        """The room that this rule would leave, were there no other."""

        def refusal(node: Node) -> Reason | None:
            selected = selects(self.cycle.selector, node.metadata.labels)
            return misfit(spec, node) if selected else NOT_SELECTED

        groups, refusals = judge_for_pod(self.cycle, spec, refusal)
        reasons = list(dict.fromkeys(filter(None, refusals)))
        numbers = {reason: at for at, reason in enumerate(reasons)}
        choices = np.array([numbers[each] if each else -1 for each in refusals], dtype=np.int64)
        rows = np.flatnonzero(choices[groups.of_rows] >= 0)
        capacity = NodeCapacity(len(self.cycle.index))
        capacity.exclude(rows, choices[groups.of_rows[rows]], reasons)
        return capacity

    def repeats(self, assignments: Sequence[Assignment], most: int) -> int:
        return most


def judge_for_pod(
    cycle: CycleState, spec: PodSpec, judge: Callable[[Node], T]
) -> tuple[Groups, list[T]]:
    """Ask about one node of each group that this pod's rules cannot tell apart."""
    terms, steps = spec.node_affinity or (), weight(spec.tolerations)
    return cycle.judge_nodes(judge, terms, spec.node_selector, name=spec.node_name, steps=steps)


def matching_rows(cycle: CycleState, terms: Sequence[NodeSelectorTerm]) -> Mask:
    """The nodes that match any of these terms."""
    groups, verdicts = cycle.judge_nodes(lambda node: matches_any(terms, node), terms)
    return np.array(verdicts, dtype=np.bool_)[groups.of_rows]


def misfit(spec: PodSpec, node: Node) -> Reason | None:
    """The first reason why the pod may not run on the node, or None if it may."""
    if spec.node_name and spec.node_name != node.metadata.name:
        return OTHER_NODE
    if node.spec.unschedulable and not is_tolerated(CORDON, spec.tolerations):
        return CORDONED
    return taint_misfit(spec, node) or selection_misfit(spec, node)


def taint_misfit(spec: PodSpec, node: Node) -> Reason | None:
    for taint in node.spec.taints:
        if taint.effect in ("NoSchedule", "NoExecute") and not is_tolerated(
            taint, spec.tolerations
        ):
            value = f"={taint.value}" if taint.value else ""
            return Reason(_RULE, "taint", f"untolerated taint {taint.key}{value}:{taint.effect}")
    return None


def selection_misfit(spec: PodSpec, node: Node) -> Reason | None:
    """Check the nodeSelector and the required node affinity."""
    if not spec.node_selector.items() <= node.metadata.labels.items():
        return SELECTOR
    terms = spec.node_affinity
    if terms is not None and not matches_any(terms, node):
        return AFFINITY
    return None


def is_tolerated(taint: Taint, tolerations: Iterable[Toleration]) -> bool:
    return any(
        each.effect in ("", taint.effect) and each.key in ("", taint.key) and _accepts(each, taint)
        for each in tolerations
    )


def _accepts(toleration: Toleration, taint: Taint) -> bool:
    if toleration.operator in ("Gt", "Lt"):
        comparison = Requirement("value", toleration.operator, (toleration.value,))
        canonical = _DECIMAL.fullmatch(taint.value) and _DECIMAL.fullmatch(toleration.value)
        return bool(canonical) and satisfies(comparison, {"value": taint.value})
    return toleration.operator == "Exists" or (
        toleration.operator in ("", "Equal") and toleration.value == taint.value
    )


def matches_any(terms: Iterable[NodeSelectorTerm], node: Node) -> bool:
    return any(_term_matches(term, node) for term in terms)


def _term_matches(term: NodeSelectorTerm, node: Node) -> bool:
    return (
        bool(term.match_expressions or term.match_fields)
        and all(satisfies(each, node.metadata.labels) for each in term.match_expressions)
        and all(_field_matches(each, node.metadata.name) for each in term.match_fields)
        # One illegal value spoils its whole term, even under NotIn.
        and all(
            _LABEL_VALUE.fullmatch(value)
            for each in term.match_expressions
            for value in each.values
        )
    )


def _field_matches(requirement: Requirement, node_name: str) -> bool:
    if requirement.operator not in ("In", "NotIn") or len(requirement.values) != 1:
        return False
    value = node_name if requirement.key == "metadata.name" else ""
    return (value == requirement.values[0]) == (requirement.operator == "In")
