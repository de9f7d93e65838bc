"""What the API server would refuse in a pod, where going on would give a misleading answer.

Each fault reads `path: complaint`, with the path starting at the pod's spec.
"""

import re
from collections.abc import Iterator, Sequence

from schedbus.model.meta import LabelSelector, Requirement
from schedbus.model.pod import PodSpec
from schedbus.model.qos import is_native, is_scheduled
from schedbus.model.quantity import NANO, Quantity, QuantityError, ResourceList, nanos

_LABEL_VALUE = re.compile(r"([A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?)?", re.ASCII)
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_NODE_TERMS = f"affinity.nodeAffinity.{_REQUIRED}.nodeSelectorTerms"
_MEMBERSHIP = ("In", "NotIn")
_EXISTENCE = ("Exists", "DoesNotExist")
_COMPARISON = ("Gt", "Lt")
_TOLERATION_OPERATORS = ("Equal", "Exists", *_COMPARISON)
_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_LONGEST_KEY = 317


def pod_spec_faults(spec: PodSpec, *, partial: bool = False) -> Iterator[str]:
    """A `partial` spec is another program's summary of a pod, so only its amounts must be sound."""
    for path, resources in _resource_lists(spec):
        for name, quantity in resources.items():
            if fault := _amount_fault(quantity) if partial else resource_fault(name, quantity):
                yield f"{path}.{name[:_LONGEST_KEY]}: {fault}"
    if not partial:
        yield from _node_selection_faults(spec)
        yield from _toleration_faults(spec)
        yield from _port_faults(spec)
    yield from _pod_affinity_faults(spec)
    yield from _spread_faults(spec)


def resource_fault(name: str, quantity: Quantity) -> str | None:
    """What is wrong with one request or limit."""
    if not is_scheduled(name):
        return "is not a resource such as cpu, memory or nvidia.com/gpu"
    if fault := _amount_fault(quantity):
        return fault
    return "must be a whole number" if not is_native(name) and nanos(quantity) % NANO else None


def futile_comparisons(spec: PodSpec) -> Iterator[str]:
    """Each `Gt` or `Lt` with something other than a number: legal, though no node can match it."""
    for path, each in _node_expressions(spec):
        if each.operator in _COMPARISON and not all(map(str.isdecimal, each.values)):
            yield f"{path}.values: {each.operator} takes one whole number"


def _amount_fault(quantity: Quantity) -> str | None:
    try:
        return "must not be negative" if nanos(quantity) < 0 else None
    except QuantityError as error:
        return str(error)


def _resource_lists(spec: PodSpec) -> Iterator[tuple[str, ResourceList]]:
    holders = {f"containers[{i}].": each.resources for i, each in enumerate(spec.containers)}
    holders |= {
        f"initContainers[{i}].": each.resources for i, each in enumerate(spec.init_containers)
    }
    if spec.resources:
        holders[""] = spec.resources
    for path, resources in holders.items():
        yield f"{path}resources.requests", resources.requests
        yield f"{path}resources.limits", resources.limits
    yield "overhead", spec.overhead


def _node_selection_faults(spec: PodSpec) -> Iterator[str]:
    for label, value in spec.node_selector.items():
        if not _LABEL_VALUE.fullmatch(value):
            yield f"nodeSelector.{label[:_LONGEST_KEY]}: must be a label value"
    if spec.node_affinity == ():
        yield f"{_NODE_TERMS}: must not be empty"
    for path, expression in _node_expressions(spec):
        yield from _expression_faults(path, expression, _MEMBERSHIP + _EXISTENCE + _COMPARISON)
    for at, term in enumerate(spec.node_affinity or ()):
        for index, each in enumerate(term.match_fields):
            names_one_node = each.key == "metadata.name" and len(each.values) == 1
            if not names_one_node or each.operator not in _MEMBERSHIP:
                yield (
                    f"{_NODE_TERMS}[{at}].matchFields[{index}]: "
                    "must be metadata.name, In or NotIn, and one value"
                )


def _node_expressions(spec: PodSpec) -> Iterator[tuple[str, Requirement]]:
    for at, term in enumerate(spec.node_affinity or ()):
        for index, each in enumerate(term.match_expressions):
            yield f"{_NODE_TERMS}[{at}].matchExpressions[{index}]", each


def _expression_faults(path: str, each: Requirement, operators: Sequence[str]) -> Iterator[str]:
    if each.operator not in operators:
        yield f"{path}.operator: must be one of {', '.join(operators)}"
    elif each.operator in _EXISTENCE:
        if each.values:
            yield f"{path}.values: {each.operator} takes no value"
    elif each.operator in _COMPARISON:
        if len(each.values) != 1:
            yield f"{path}.values: {each.operator} takes one whole number"
    elif not each.values or not all(map(_LABEL_VALUE.fullmatch, each.values)):
        yield f"{path}.values: {each.operator} takes label values"


def _selector_faults(path: str, selector: LabelSelector | None) -> Iterator[str]:
    for index, each in enumerate(selector.match_expressions if selector else ()):
        where = f"{path}.matchExpressions[{index}]"
        yield from _expression_faults(where, each, _MEMBERSHIP + _EXISTENCE)


def _toleration_faults(spec: PodSpec) -> Iterator[str]:
    for at, each in enumerate(spec.tolerations):
        yield from _choice(f"tolerations[{at}].operator", each.operator, _TOLERATION_OPERATORS)
        yield from _choice(f"tolerations[{at}].effect", each.effect, _EFFECTS)


def _port_faults(spec: PodSpec) -> Iterator[str]:
    lists = {"containers": spec.containers, "initContainers": spec.init_containers}
    for field, containers in lists.items():
        for at, container in enumerate(containers):
            for index, port in enumerate(container.ports):
                path = f"{field}[{at}].ports[{index}].protocol"
                yield from _choice(path, port.protocol, ("TCP", "UDP", "SCTP"))


def _pod_affinity_faults(spec: PodSpec) -> Iterator[str]:
    for field, terms in {"Affinity": spec.pod_affinity, "AntiAffinity": spec.anti_affinity}.items():
        for at, term in enumerate(terms):
            path = f"affinity.pod{field}.{_REQUIRED}[{at}]"
            if not term.topology_key:
                yield f"{path}: needs a topologyKey"
            yield from _selector_faults(f"{path}.labelSelector", term.label_selector)
            yield from _selector_faults(f"{path}.namespaceSelector", term.namespace_selector)


def _spread_faults(spec: PodSpec) -> Iterator[str]:
    for at, each in enumerate(spec.topology_spread_constraints):
        path, action = f"topologySpreadConstraints[{at}]", each.when_unsatisfiable
        if action == "ScheduleAnyway":
            continue  # It only ranks nodes.
        yield from _choice(f"{path}.whenUnsatisfiable", action, ("DoNotSchedule", "ScheduleAnyway"))
        if not each.topology_key or each.max_skew <= 0:
            yield f"{path}: needs a topologyKey and a maxSkew above 0"
        policies = {"Affinity": each.node_affinity_policy, "Taints": each.node_taints_policy}
        for field, policy in policies.items():
            yield from _choice(f"{path}.node{field}Policy", policy, ("Honor", "Ignore"))
        yield from _selector_faults(f"{path}.labelSelector", each.label_selector)


def _choice(path: str, value: str, choices: Sequence[str]) -> Iterator[str]:
    """An empty value stands for the field's default."""
    if value and value not in choices:
        yield f"{path}: must be one of {', '.join(choices)}"
