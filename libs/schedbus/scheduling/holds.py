"""The reservations that are in force, and the pods for which each still holds room."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

import msgspec
from msgspec import structs

from schedbus.kinds.reservations import RESERVATION
from schedbus.model.errors import UNREADABLE, InputError
from schedbus.model.estimates import Component
from schedbus.model.pod import Pod
from schedbus.model.quantity import Amounts
from schedbus.model.reservations import (
    MAX_WORKLOAD_BYTES,
    WORKLOAD_ANNOTATION,
    Lease,
    ReservedWorkload,
    split_stand_in,
    stand_in,
)
from schedbus.scheduling.pod_set import PodSet
from schedbus.scheduling.state.cluster import ClusterState

MAX_COMPONENTS = 64


@dataclass(frozen=True)
class Hold:
    lease: Lease
    ends: datetime
    components: Sequence[Component]
    """Each with the replicas that have yet to be bound. Empty if it is unreadable."""
    pods: int = 0
    """How many it was made for."""
    selector: str = ""

    @property
    def key(self) -> str:
        return self.lease.reservation_key

    @property
    def unbound(self) -> int:
        return sum(each.replicas or 0 for each in self.components)

    @property
    def order(self) -> tuple[bool, int, str]:
        """Those that are granted come first. The others' versions are those of their creation."""
        version = self.lease.metadata.resource_version
        return not self.lease.is_granted, len(version), version


def holds_in(state: ClusterState, now: datetime) -> list[Hold]:
    """Every reservation whose time is not up, granted or not, in order."""
    found = []
    for lease in state.objects(RESERVATION).values():
        if (ends := lease.ends) is None or ends <= now:
            continue
        meta = lease.metadata
        workload = _read(meta.annotations.get(WORKLOAD_ANNOTATION, ""), meta.namespace)
        whole = workload.components
        if meta.uid in state.fulfilled:
            left = [structs.replace(each, replicas=0) for each in whole]
        else:
            left = less_pods(whole, state.reserved.get(lease.reservation_key, {}))
        pods = sum(each.replicas or 0 for each in whole)
        found.append(Hold(lease, ends, left, pods, workload.selector))
    return sorted(found, key=lambda each: each.order)


def fulfilled_in(state: ClusterState, now: datetime) -> frozenset[str]:
    """The UIDs of those whose pods have all been bound."""
    holds = holds_in(state, now)
    return frozenset(each.lease.metadata.uid for each in holds if each.pods and not each.unbound)


def stand_ins(pods: Iterable[Pod]) -> dict[str, Counter[str]]:
    """As `ClusterState.reserved`, for these pods."""
    found: dict[str, Counter[str]] = {}
    for text in filter(None, map(stand_in, pods)):
        found.setdefault(text.partition(" ")[0], Counter())[text] += 1
    return found


def less_pods(components: Sequence[Component], pods: Mapping[str, int]) -> list[Component]:
    """Each pod stands for one of the component that is most like it: a webhook may add to it."""
    if not pods:
        return list(components)
    left = [each.replicas or 0 for each in components]
    requests = [PodSet.of(each).request for each in components]
    counts = list(pods.values())
    pairs = sorted(
        (_distance(split_stand_in(text)[1], request), at, part)
        for at, text in enumerate(pods)
        for part, request in enumerate(requests)
    )
    for _, at, part in pairs:
        taken = min(counts[at], left[part])
        counts[at], left[part] = counts[at] - taken, left[part] - taken
    return [structs.replace(each, replicas=n) for each, n in zip(components, left, strict=True)]


def _distance(one: Amounts, other: Amounts) -> float:
    pairs = ((one.get(name, 0), other.get(name, 0)) for name in one.keys() | other.keys())
    return sum(abs(a - b) / max(a, b) for a, b in pairs if a != b)


@lru_cache(maxsize=1024)
def _read(text: str, namespace: str) -> ReservedWorkload:
    """Anyone may have written it. Its pods are in its own namespace, whatever it says."""
    try:
        if len(text) > MAX_WORKLOAD_BYTES:
            raise InputError("too large")
        found = msgspec.json.decode(text, type=ReservedWorkload)
        components = tuple(
            structs.replace(each, namespace=namespace, replicas=PodSet.of(each).replicas)
            for each in found.components[:MAX_COMPONENTS]
        )
    except (*UNREADABLE, InputError):
        return ReservedWorkload(components=())
    return structs.replace(found, components=components)
