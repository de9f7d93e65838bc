"""How much cpu and memory a node, and each of its zones, can lend to batch pods.

Sums are exact, in nanos. Percentages go through doubles and are cut off, as in Koordinator, so
that both give the same numbers.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from schedbus.model.koordinator import BATCH_CPU, BATCH_MEMORY, NodeMetricStatus, NodeUsage
from schedbus.model.meta import object_key
from schedbus.model.node import Node
from schedbus.model.pod import Pod
from schedbus.model.quantity import NANO, Amounts, Quantity, nanos, round_up
from schedbus.model.requests import exact_requests
from schedbus.model.topology import Zone
from schedbus_reconciler.batchresource import annotations, classes
from schedbus_reconciler.batchresource.config import Strategy

SOURCES = {BATCH_CPU: "cpu", BATCH_MEMORY: "memory"}

_MILLI = NANO // 1000
_LARGEST = 2**63 - 1


@dataclass(frozen=True)
class PodUsage:
    """What one high-priority pod, or the metric of one that has left, takes of a resource."""

    request: int
    usage: int
    exclusive: bool = False
    """Its cores are its own, busy or not."""
    zones: frozenset[int] = frozenset()

    def share(self, position: int, count: int) -> "PodUsage":
        """The part of it that falls on one of `count` zones."""
        zones = {each for each in self.zones if 0 <= each < count} or range(count)
        if position not in zones:
            return PodUsage(0, 0)
        parts = len(zones)
        return PodUsage(_divided(self.request, parts), _divided(self.usage, parts), self.exclusive)


@dataclass(frozen=True)
class Load:
    """All that is spoken for, of one resource."""

    reserved: int
    system: int
    usages: Sequence[PodUsage]

    def share(self, position: int, count: int) -> "Load":
        usages = [pod_usage.share(position, count) for pod_usage in self.usages]
        return Load(_divided(self.reserved, count), _divided(self.system, count), usages)

    def taken(self, policy: str) -> int:
        usages = self.usages
        if policy == "request":
            return self.reserved + sum(each.request for each in usages)
        if policy == "maxUsageRequest":
            return self.system + sum(max(each.request, each.usage) for each in usages)
        return self.system + sum(each.request if each.exclusive else each.usage for each in usages)


@dataclass(frozen=True)
class Offer:
    """A node's batch resources, before third parties take their share."""

    node: Node
    strategy: Strategy
    loads: Mapping[str, Load]

    def of_node(self) -> Amounts:
        capacity = self.node.status.capacity
        return {
            name: self._spare(source, _amount(capacity, source), self.loads[source])
            for name, source in SOURCES.items()
        }

    def of_zones(self, zones: Sequence[Zone]) -> list[Amounts]:
        """One answer for each zone, or none at all if no zone lists cpu or memory."""
        sizes = [{each.name: each.allocatable for each in zone.resources} for zone in zones]
        if not any(source in size for size in sizes for source in SOURCES.values()):
            return []
        return [
            {
                name: self._spare(
                    source, _amount(size, source), self.loads[source].share(position, len(zones))
                )
                for name, source in SOURCES.items()
            }
            for position, size in enumerate(sizes)
        ]

    def _spare(self, resource: str, capacity: int, load: Load) -> int:
        reclaim, policy, limit = _rules(self.strategy, resource)
        margin = _percent_of(resource, capacity, 100 - reclaim)
        spare = capacity - margin - load.taken(policy)
        if limit is not None:
            spare = min(spare, _percent_of(resource, capacity, limit))
        amount = round_up(resource, max(spare, 0))
        if resource == "cpu":
            thousandths = int(amount * 1000 * annotations.cpu_ratio(self.node))
            amount = -(-thousandths // 1000)
        return min(amount, _LARGEST)


def offer(node: Node, pods: Iterable[Pod], metric: NodeMetricStatus, strategy: Strategy) -> Offer:
    active = [pod for pod in pods if pod.status.phase in ("Running", "Pending", "")]
    loads = {
        resource: _load(resource, node, metric, _pod_usages(resource, active, metric))
        for resource in SOURCES.values()
    }
    return Offer(node, strategy, loads)


def _load(resource: str, node: Node, metric: NodeMetricStatus, usages: list[PodUsage]) -> Load:
    by_kubelet = _amount(node.status.capacity, resource) - _amount(
        node.status.allocatable, resource
    )
    reserved = max(by_kubelet, annotations.reservation(node).get(resource, 0), 0)
    used = _amount((metric.node_metric or NodeUsage()).system_usage.resources, resource) + sum(
        _amount(each.usage.resources, resource)
        for each in metric.host_application_metric
        if each.priority in (classes.PROD, classes.MID)
    )
    return Load(reserved, max(reserved, used), usages)


def _pod_usages(resource: str, active: Sequence[Pod], metric: NodeMetricStatus) -> list[PodUsage]:
    unmatched = {object_key(each.namespace, each.name): each for each in metric.pods_metric}
    usages = []
    for pod in active:
        measured = unmatched.pop(pod.key, None)
        if classes.is_high(classes.priority_class(pod)):
            request = exact_requests(pod.spec).get(resource, 0)
            usage = _amount(measured.pod_usage.resources, resource) if measured else request
            exclusive = resource == "cpu" and classes.qos_class(pod) == "LSE"
            usages.append(PodUsage(request, usage, exclusive, annotations.zones_of(pod)))
    return usages + [
        PodUsage(0, _amount(each.pod_usage.resources, resource))
        for each in unmatched.values()
        if classes.is_high(each.priority)
    ]


def _rules(strategy: Strategy, resource: str) -> tuple[int, str, int | None]:
    """The percentage to reclaim, the policy, and the percentage to stop at."""
    if resource == "memory":
        return (
            strategy.memory_reclaim_threshold_percent,
            strategy.memory_calculate_policy,
            strategy.batch_memory_threshold_percent,
        )
    policy = "maxUsageRequest" if strategy.cpu_calculate_policy == "maxUsageRequest" else "usage"
    return strategy.cpu_reclaim_threshold_percent, policy, strategy.batch_cpu_threshold_percent


def _percent_of(resource: str, value: int, percent: int) -> int:
    unit = _MILLI if resource == "cpu" else NANO
    return int(round_up(resource, value) * (percent / 100)) * unit


def _divided(value: int, parts: int) -> int:
    """Rounded up to a thousandth of a core or of a byte."""
    return -(-value // (parts * _MILLI)) * _MILLI


def _amount(resources: Mapping[str, Quantity], name: str) -> int:
    return max(nanos(resources.get(name) or 0), 0)
