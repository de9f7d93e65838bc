"""How far a node's NRT can be believed, given the pods that we know to be on the node."""

from collections import Counter
from collections.abc import Iterable, Sequence

from schedbus.model.pod import Pod
from schedbus.model.qos import is_pinnable, qos_of
from schedbus.model.quantity import Amounts, readable_amounts
from schedbus.model.relevance import is_relevant, other_mode
from schedbus.model.requests import effective_request
from schedbus.model.topology import NodeResourceTopology, Zone
from schedbus.model.zones import Fingerprint, NodeTopology, ZoneAmounts
from schedbus.scheduling.rules.numa import fingerprint
from schedbus.scheduling.rules.numa.zones import Zones, numa_zones, policy_and_scope

_MAX_LAG = 8
"""How many of a node's newest pods we try leaving out, to find the set that its agent saw."""


def describe(nrt: NodeResourceTopology, pods: Sequence[Pod], informer_mode: str) -> NodeTopology:
    policy, scope = policy_and_scope(nrt)
    return NodeTopology(
        name=nrt.metadata.name,
        policy=policy,
        scope=scope,
        zones=[_zone_amounts(zone) for zone in nrt.zones],
        fingerprint=_compare(nrt, pods, informer_mode),
    )


def usable_zones(nrt: NodeResourceTopology, pods: Sequence[Pod], informer_mode: str) -> Zones:
    """The NUMA zones, less what the NRT cannot have seen.

    Only the kubelet knows which zone such a pod got, so it is taken from every zone.
    """
    zones = [_zone_amounts(zone) for zone in numa_zones(nrt)]
    starting = _pinned(nrt, (pod for pod in pods if not is_relevant(pod, informer_mode)))
    late = _late_pods(
        fingerprint.reported_by(nrt), fingerprint.hashed_pods(nrt, pods, informer_mode)
    )
    if late is not None:
        unseen = starting + _pinned(nrt, late)
    else:
        # We cannot tell which pods it saw, but it has not seen more than it shows as taken.
        taken = sum((Counter(z.allocatable) - Counter(z.available) for z in zones), Counter[str]())
        unseen = starting | (_pinned(nrt, pods) - taken)
    available = tuple(
        {name: max(amount - unseen[name], 0) for name, amount in zone.available.items()}
        for zone in zones
    )
    return Zones(policy_and_scope(nrt)[1], available, current=late == [] and not unseen)


def _compare(nrt: NodeResourceTopology, pods: Sequence[Pod], informer_mode: str) -> Fingerprint:
    hashed = fingerprint.hashed_pods(nrt, pods, informer_mode)
    reported, computed = fingerprint.reported_by(nrt), fingerprint.of_pods(hashed)
    result = Fingerprint(
        state=fingerprint.check(reported, computed),
        reported=reported,
        computed=computed,
        method=fingerprint.method_of(nrt),
        informer_mode=informer_mode,
    )
    if result.state == "mismatch":
        result.pods = sorted(pod.key for pod in hashed)
        result.other_mode_matches = reported == fingerprint.of_pods(
            fingerprint.hashed_pods(nrt, pods, other_mode(informer_mode))
        )
    return result


def _late_pods(reported: str | None, hashed: Sequence[Pod]) -> list[Pod] | None:
    """The newest pods, without which the fingerprint matches; None if no such pods explain it."""
    by_age = sorted(hashed, key=_age)
    for seen in range(len(by_age), max(len(by_age) - _MAX_LAG, 0) - 1, -1):
        if reported and reported == fingerprint.of_pods(by_age[:seen]):
            return by_age[seen:]
    return None


def _age(pod: Pod) -> tuple[float, str]:
    created = pod.metadata.creation_timestamp
    return created.timestamp() if created else 0, pod.key


def _pinned(nrt: NodeResourceTopology, pods: Iterable[Pod]) -> Counter[str]:
    """What these pods hold, or are about to, of the resources that zones list."""
    zoned = nrt.resource_names
    total: Counter[str] = Counter()
    for pod in pods:
        guaranteed = qos_of(pod) == "Guaranteed"
        request: Amounts = {} if pod.finished else effective_request(pod)
        for name in request.keys() & zoned:
            if guaranteed or not is_pinnable(name):
                total[name] += request[name]
    return total


def _zone_amounts(zone: Zone) -> ZoneAmounts:
    return ZoneAmounts(
        name=zone.name,
        type=zone.type,
        capacity=readable_amounts({each.name: each.capacity for each in zone.resources}),
        allocatable=readable_amounts({each.name: each.allocatable for each in zone.resources}),
        available=readable_amounts({each.name: each.available for each in zone.resources}),
    )
