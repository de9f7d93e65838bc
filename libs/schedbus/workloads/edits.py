"""The changes that operators make to a pod template. Each returns a copy."""

from collections.abc import Mapping
from typing import Any

from schedbus.workloads.fields import Field

Json = dict[str, Any]

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"

_MERGED_BY_NAME = frozenset(
    {"containers", "initContainers", "volumes", "env", "schedulingGates", "replicatedJobs"}
)


def labelled(template: Field, labels: Mapping[str, str]) -> Field:
    return template.patched({"metadata": {"labels": dict(labels)}})


def extended(template: Field, **spec: Any) -> Field:
    """With additions to the pod's spec: its lists grow, and what it already sets stays."""
    return template.defaulted({"spec": spec})


def container(name: str, image: str, requests: Json, limits: Json | None = None) -> Json:
    """Its limits are its requests unless given."""
    resources = {"requests": requests, "limits": limits or requests}
    return {"name": name, "image": image, "resources": resources}


def main_container(template: Field, name: str = "") -> Field:
    """The container of this name, or else the first."""
    containers = template["spec"]["containers"]
    if not (found := containers.elements()):
        raise containers.error("a pod needs at least one container")
    return next((each for each in found if each["name"].text() == name), found[0])


def with_container(template: Field, name: str, new: Field) -> Field:
    """With another in place of its `main_container`."""
    old, spec = main_container(template, name).value, template["spec"]
    at = next(i for i, each in enumerate(spec["containers"].value) if each is old)
    containers = list(spec["containers"].value)
    containers[at] = new.value
    return template.having("spec", spec.having("containers", containers).value)


def with_port(template: Field, number: int, name: str = "", *, on: str = "") -> Field:
    """Open a port on the container `on`, unless it has one of that name or, with no name, number.

    It matters on the host's network, where it keeps a second such pod off the node.
    """
    main = main_container(template, on)
    key, value = ("name", name) if name else ("containerPort", number)
    if any(each[key].value == value for each in main["ports"].elements()):
        return template
    port = {"containerPort": number, key: value}
    return with_container(template, on, main.patched({"ports": [port]}))


def on_nodes_with(template: Field, label: str, values: list[str]) -> Field:
    """Narrow each term of its required node affinity."""
    spec = template["spec"]
    terms = spec["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"].elements()
    narrowing = {"matchExpressions": [{"key": label, "operator": "In", "values": values}]}
    narrowed = [each.patched(narrowing).value for each in terms] or [narrowing]
    affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": narrowed}}}
    return overlaid(template, Field({"spec": {"affinity": affinity}}))


def keeping_exclusive(template: Field, topology_key: str, label: str, **scope: Any) -> Field:
    """Keep it out of each domain that has a pod with another value of the label than its own.

    `scope` has more for the term: `expressions` for its selector, and fields of its own.
    """
    own = template["metadata"]["labels"][label].text()
    expressions = [
        {"key": label, "operator": "Exists"},
        {"key": label, "operator": "NotIn", "values": [own]},
        *scope.pop("expressions", ()),
    ]
    term = {"topologyKey": topology_key, "labelSelector": {"matchExpressions": expressions}}
    return extended(template, affinity={"podAntiAffinity": {REQUIRED: [term | scope]}})


def overlaid(base: Field, patch: Field) -> Field:
    """A strategic merge patch: lists of named things merge by name, and others are replaced."""
    merged = {key: each.value for key, each in base.entries()}
    for key, new in patch.entries():
        if isinstance(new.value, dict):
            merged[key] = overlaid(base[key], new).value
        elif key in _MERGED_BY_NAME:
            named = {each["name"].text(): each for each in base[key].elements()}
            for each in new.elements():
                name = each["name"].text()
                named[name] = overlaid(named.get(name, Field(None)), each)
            merged[key] = [each.value for each in named.values()]
        elif new.value is not None:
            merged[key] = new.value
    return Field(merged, base.path)
