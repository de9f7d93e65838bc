"""The JSON that Koordinator's components keep in annotations. One that is unreadable is ignored."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from schedbus.model.koordinator import WRITTEN_ANNOTATION
from schedbus.model.meta import Fields, Object
from schedbus.model.quantity import NANO, Amounts, QuantityError, ResourceList, amounts, nanos
from schedbus.model.requests import Nanos
from schedbus_reconciler.batchresource.classes import BATCH

RESERVATION = "node.koordinator.sh/reservation"
NORMALIZATION = "node.koordinator.sh/cpu-normalization-ratio"
THIRD_PARTY = "node.koordinator.sh/thirdPartyAllocations"
ORIGIN = "node.koordinator.sh/originExtendedAllocatable"
RESOURCE_STATUS = "scheduling.koordinator.sh/resource-status"

_CPU_RANGE = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?")

T = TypeVar("T")


class _Reservation(Fields):
    resources: ResourceList | None = None
    cpus: str | None = msgspec.field(default=None, name="reservedCPUs")


class _Allocation(Fields):
    priority: str = ""
    resources: ResourceList | None = None


class _Allocations(Fields):
    allocations: tuple[_Allocation, ...] = ()


class _NumaNode(Fields):
    node: int = 0


class _ResourceStatus(Fields):
    numa_node_resources: tuple[_NumaNode, ...] = ()


def reservation(node: Object) -> Nanos:
    found = _read(node, RESERVATION, _Reservation) or _Reservation()
    try:
        reserved = {name: nanos(value) for name, value in (found.resources or {}).items()}
        return reserved | ({"cpu": _count_cpus(found.cpus) * NANO} if found.cpus else {})
    except (QuantityError, ValueError):
        return {}


def cpu_ratio(node: Object) -> float:
    """How many standard cores one of this node's counts for."""
    with suppress(ValueError):
        ratio = float(node.metadata.annotations.get(NORMALIZATION, "1"))
        if 1 < ratio < 2**63:
            return ratio
    return 1.0


def third_party_batch(node: Object) -> Amounts:
    """The batch resources that other schedulers, such as YARN, have handed out."""
    total: Amounts = {}
    found = _read(node, THIRD_PARTY, _Allocations) or _Allocations()
    try:
        for each in found.allocations:
            if each.priority == BATCH:
                for name, amount in amounts(each.resources or {}).items():
                    total[name] = total.get(name, 0) + max(amount, 0)
    except QuantityError:
        return {}
    return total


def zones_of(pod: Object) -> frozenset[int]:
    """The positions of the NUMA zones that a pod was placed in."""
    found = _read(pod, RESOURCE_STATUS, _ResourceStatus) or _ResourceStatus()
    return frozenset(each.node for each in found.numa_node_resources)


def origin(node: Object) -> dict[str, Any]:
    """The batch values, among others, from before third parties took their share."""
    resources = (_read(node, ORIGIN, dict[str, Any]) or {}).get("resources")
    return resources if isinstance(resources, dict) else {}


def with_origin(node: Object, resources: Mapping[str, str | None]) -> str:
    whole = _read(node, ORIGIN, dict[str, Any]) or {}
    return compact(whole | {"resources": origin(node) | dict(resources)})


def written(obj: Object) -> Amounts:
    """The values that we last gave a node or an NRT."""
    return _read(obj, WRITTEN_ANNOTATION, dict[str, int]) or {}


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), sort_keys=True)


def _read(obj: Object, name: str, shape: type[T]) -> T | None:
    if text := obj.metadata.annotations.get(name):
        with suppress(ValueError, RecursionError):
            return msgspec.json.decode(text, type=shape)
    return None


def _count_cpus(cpuset: str) -> int:
    """The size of a list such as `0-3,8`, whose ranges may overlap."""
    ranges = []
    for part in cpuset.split(","):
        match = _CPU_RANGE.fullmatch(part.strip())
        if match is None or int(match[1]) > int(match[2] or match[1]):
            raise ValueError("not a cpuset")
        ranges.append((int(match[1]), int(match[2] or match[1]) + 1))
    count = reached = 0
    for start, end in sorted(ranges):
        count += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return count
