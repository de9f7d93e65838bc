"""A pod, or additions to one, in the short forms of `--request` and `--tolerate`."""

import re
from collections.abc import Iterator, Sequence

from schedbus.model.errors import InputError
from schedbus.model.qos import is_native
from schedbus.model.validation import resource_fault
from schedbus.workloads.fields import Field
from schedbus.workloads.roles import Role
from schedbus.workloads.workload import Part, Workload

_TAINT = re.compile(
    r"(?P<key>[A-Za-z0-9][\w./-]*)(?:=(?P<value>[\w.-]*))?"
    r"(?::(?P<effect>NoSchedule|PreferNoSchedule|NoExecute))?",
    re.ASCII,
)


def read_requests(flags: Sequence[str], namespace: str = "") -> Workload:
    """A pod of one container that asks for `cpu=2,nvidia.com/gpu=8`."""
    requests = {}
    for pair in _pieces(flags):
        name, equals, quantity = (each.strip() for each in pair.partition("="))
        if not (equals and name.isascii()):
            raise InputError(f"--request: {pair!r} is not like cpu=2 or memory=4Gi")
        if name in requests:
            raise InputError(f"--request: {name} is given twice")
        if fault := resource_fault(name, quantity):
            raise InputError(f"--request {name}: {fault}")
        requests[name] = quantity
    if not requests:
        raise InputError("--request: give at least one resource, such as cpu=2")
    # The API server takes a request for a device only with an equal limit.
    limits = {name: quantity for name, quantity in requests.items() if not is_native(name)}
    main = {"name": "main", "resources": {"requests": requests, "limits": limits}}
    pod = {"spec": {"containers": [main]}}
    return Workload((Part.of(Role(Field(pod)), "", namespace or "default"),))


def tolerating(workload: Workload, flags: Sequence[str]) -> Workload:
    """Let every pod also tolerate each `KEY[=VALUE][:EFFECT]`, or with `*` every taint."""
    added = [_toleration(each) for each in _pieces(flags)]
    return workload.patched({"spec": {"tolerations": added}}) if added else workload


def _toleration(taint: str) -> dict[str, str]:
    if taint == "*":
        return {"operator": "Exists"}
    if not (match := _TAINT.fullmatch(taint)):
        raise InputError(
            f"--tolerate: {taint!r} is not like KEY, KEY=VALUE, KEY=VALUE:NoSchedule or *"
        )
    return match.groupdict("") | {"operator": "Exists" if match["value"] is None else "Equal"}


def _pieces(flags: Sequence[str]) -> Iterator[str]:
    return filter(None, (piece.strip() for flag in flags for piece in flag.split(",")))
