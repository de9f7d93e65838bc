"""A pod, or additions to one, given as `--request` and `--tolerate`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from msgspec import structs

from schedbus.model.errors import InputError
from schedbus.model.estimates import Component
from schedbus.model.pod import Container, PodSpec, PodTemplate, Resources, Toleration
from schedbus.model.quantity import ResourceList
from schedbus_cli.manifests.fields import Field
from schedbus_cli.manifests.templates import read_quantity
from schedbus_cli.manifests.workloads import Subject

_TAINT = re.compile(
    r"(?P<key>[A-Za-z0-9][\w./-]*)(?:=(?P<value>[\w.-]*))?"
    r"(?::(?P<effect>NoSchedule|PreferNoSchedule|NoExecute))?",
    re.ASCII,
)


def read_requests(flags: Sequence[str], namespace: str = "") -> Subject:
    """A pod of one container that asks for `cpu=2,nvidia.com/gpu=8`."""
    requests: ResourceList = {}
    for pair in _pieces(flags):
        name, equals, quantity = (each.strip() for each in pair.partition("="))
        if not (equals and name.isascii()):
            raise InputError(f"--request: {pair!r} is not like cpu=2 or memory=4Gi")
        if name in requests:
            raise InputError(f"--request: {name} is given twice")
        requests[name] = read_quantity(name, Field(quantity, f"--request {name}"))
    if not requests:
        raise InputError("--request: give at least one resource, such as cpu=2")
    template = PodTemplate(spec=PodSpec(containers=(Container("main", Resources(requests)),)))
    return Subject((Component(namespace=namespace or "default", template=template),))


def tolerating(subject: Subject, flags: Sequence[str]) -> Subject:
    """Let every pod also tolerate each `KEY[=VALUE][:EFFECT]`, or with `*` every taint."""
    added = tuple(map(_toleration, _pieces(flags)))

    def extend(component: Component) -> Component:
        template = component.template
        spec = structs.replace(template.spec, tolerations=template.spec.tolerations + added)
        return structs.replace(component, template=structs.replace(template, spec=spec))

    return replace(subject, components=tuple(map(extend, subject.components)))


def _toleration(taint: str) -> Toleration:
    if taint == "*":
        return Toleration(operator="Exists")
    if not (match := _TAINT.fullmatch(taint)):
        raise InputError(
            f"--tolerate: {taint!r} is not like KEY, KEY=VALUE, KEY=VALUE:NoSchedule or *"
        )
    operator = "Exists" if match["value"] is None else "Equal"
    return Toleration(match["key"], operator, match["value"] or "", match["effect"] or "")


def _pieces(flags: Sequence[str]) -> Iterator[str]:
    return filter(None, (piece.strip() for flag in flags for piece in flag.split(",")))
