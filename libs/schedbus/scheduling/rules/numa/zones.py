"""The topology manager's `single-numa-node` policy: which pods a node's zones can take."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from schedbus.model.estimates import MAX_REPLICAS
from schedbus.model.pod import PodSpec
from schedbus.model.qos import is_native, is_pinnable, qos_class
from schedbus.model.quantity import Amounts, amounts
from schedbus.model.requests import spec_request
from schedbus.model.topology import NodeResourceTopology, Zone
from schedbus.scheduling.memo import cached_property

SINGLE_NUMA_NODE = "single-numa-node"
SCOPES = ("pod", "container")

_POLICIES = {
    "SingleNUMANode": SINGLE_NUMA_NODE,
    "Restricted": "restricted",
    "BestEffort": "best-effort",
}
_SCOPES = {"PodLevel": "pod", "ContainerLevel": "container"}
_LEGACY = {
    policy + scope: (_POLICIES[policy], _SCOPES[scope]) for policy in _POLICIES for scope in _SCOPES
}
_ZONE_NAME = re.compile(r"node-([0-9]{1,9})")
_MAX_ZONES = 64

Usage = Counter[tuple[int, str]]
"""Amounts by a zone's position and a resource."""


def policy_and_scope(nrt: NodeResourceTopology) -> tuple[str, str]:
    """Valid attributes override the deprecated list, whose first entry alone counts."""
    policy, scope = _LEGACY.get(next(iter(nrt.topology_policies), ""), ("none", "container"))
    if (stated := nrt.attribute("topologyManagerPolicy") or "") in ("none", *_POLICIES.values()):
        policy = stated
    if (stated := nrt.attribute("topologyManagerScope") or "") in SCOPES:
        scope = stated
    return policy, scope


def must_align(nrt: NodeResourceTopology) -> bool:
    return policy_and_scope(nrt)[0] == SINGLE_NUMA_NODE


def numa_zones(nrt: NodeResourceTopology) -> list[Zone]:
    """The zones that are NUMA nodes, lowest id first."""
    by_id = {
        int(match[1]): zone
        for zone in nrt.zones
        if zone.type == "Node" and (match := _ZONE_NAME.fullmatch(zone.name))
    }
    return [by_id[number] for number in sorted(by_id) if number < _MAX_ZONES]


def may_be_node_wide(resource: str) -> bool:
    """Whether the resource needs no alignment on a node where no zone lists it."""
    return resource in ("ephemeral-storage", "storage") or not is_native(resource)


@dataclass(frozen=True)
class ZoneRequest:
    """Amounts that must come from one zone. Zero means that the zone need only list a resource."""

    amounts: Amounts
    kept: bool = True
    """False for a plain init container, which gives them back."""

    @cached_property
    def takes_any(self) -> bool:
        return any(self.amounts.values())


def requests_by_scope(spec: PodSpec) -> dict[str, list[ZoneRequest]]:
    """What a pod asks of the zones, in the order in which the kubelet grants it."""
    qos = qos_class(spec)
    whole = spec_request(spec)
    if qos == "BestEffort" and all(map(is_native, whole)):
        return {}

    def aligned(request: Amounts) -> Amounts:
        return {
            name: 0 if qos != "Guaranteed" and is_pinnable(name) else amount
            for name, amount in request.items()
            if amount
        }

    parts = [(each, each.is_sidecar) for each in spec.init_containers]
    parts += [(each, True) for each in spec.containers]
    return {
        "pod": [ZoneRequest(aligned(whole))],
        "container": [
            ZoneRequest(aligned(amounts(each.resources.requests)), kept) for each, kept in parts
        ],
    }


@dataclass(frozen=True)
class Zones:
    """What is available in each NUMA zone of one node."""

    scope: str
    available: tuple[Amounts, ...]
    current: bool = True
    """False if the amounts rest on a guess about pods that the node's agent has not reported."""

    @cached_property
    def likeness(self) -> str:
        """The same for zones that admit the same pods."""
        return f"{self.scope} {self.available}"

    def admit(self, requests: Sequence[ZoneRequest], wanted: int) -> tuple[int, "Zones"]:
        """Admit up to `wanted` pods, one by one. Returns how many, and the zones after them."""
        admitted, zones = 0, self
        while admitted < wanted:
            repeats, usage = zones._next_pods(requests)
            repeats = min(repeats, wanted - admitted)
            if not repeats:
                break
            admitted += repeats
            available = tuple(
                {name: amount - repeats * usage.get((index, name), 0) for name, amount in left}
                for index, left in enumerate(zone.items() for zone in zones.available)
            )
            zones = replace(zones, available=available)
        return admitted, zones

    def _next_pods(self, requests: Sequence[ZoneRequest]) -> tuple[int, Usage]:
        """What the next pod takes from which zones, and how many in a row will do the same."""
        usage: Usage = Counter()
        spare: list[tuple[tuple[int, str], int]] = []
        for request in requests:
            asked = {name: value for name, value in request.amounts.items() if self._aligns(name)}
            if not asked:
                continue
            index = self._first_fit(asked, usage)
            if index is None:
                return 0, usage
            for name, amount in asked.items():
                key = (index, name)
                spare.append((key, self.available[index][name] - usage[key] - amount))
                usage[key] += amount if request.kept else 0
        repeats = (1 + left // usage[key] for key, left in spare if usage[key])
        return min(repeats, default=MAX_REPLICAS), usage

    def _first_fit(self, asked: Amounts, usage: Usage) -> int | None:
        for index, zone in enumerate(self.available):
            if all(zone.get(name, -1) - usage[index, name] >= asked[name] for name in asked):
                return index
        return None

    def _aligns(self, resource: str) -> bool:
        return not may_be_node_wide(resource) or any(resource in zone for zone in self.available)
