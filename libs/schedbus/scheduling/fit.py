"""Whether a pod may run on a node at all, whatever else runs there."""

import re
from collections.abc import Iterable

from schedbus.model.labels import satisfies
from schedbus.model.meta import Requirement
from schedbus.model.node import Node, Taint
from schedbus.model.pod import NodeSelectorTerm, PodSpec, Toleration

OTHER_NODE = "nodeName names another node"
CORDONED = "cordoned"
SELECTOR = "nodeSelector does not match"
AFFINITY = "node affinity does not match"

CORDON = Taint(key="node.kubernetes.io/unschedulable", effect="NoSchedule")

_LABEL_VALUE = re.compile(r"([A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?)?")


def misfit(spec: PodSpec, node: Node) -> str | None:
    """The first reason why the pod may not run on the node, or None if it may."""
    if spec.node_name and spec.node_name != node.metadata.name:
        return OTHER_NODE
    if node.spec.unschedulable and not is_tolerated(CORDON, spec.tolerations):
        return CORDONED
    return taint_misfit(spec, node) or selection_misfit(spec, node)


def taint_misfit(spec: PodSpec, node: Node) -> str | None:
    for taint in node.spec.taints:
        if taint.effect in ("NoSchedule", "NoExecute") and not is_tolerated(
            taint, spec.tolerations
        ):
            value = f"={taint.value}" if taint.value else ""
            return f"untolerated taint {taint.key}{value}:{taint.effect}"
    return None


def selection_misfit(spec: PodSpec, node: Node) -> str | None:
    """Check the nodeSelector and the required node affinity."""
    if not spec.node_selector.items() <= node.metadata.labels.items():
        return SELECTOR
    terms = spec.node_affinity
    if terms is not None and not any(_term_matches(term, node) for term in terms):
        return AFFINITY
    return None


def is_tolerated(taint: Taint, tolerations: Iterable[Toleration]) -> bool:
    return any(
        each.effect in ("", taint.effect)
        and each.key in ("", taint.key)
        and (
            each.operator == "Exists"
            or (each.operator in ("", "Equal") and each.value == taint.value)
        )
        for each in tolerations
    )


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
