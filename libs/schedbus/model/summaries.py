"""A node as answers show it."""

from collections.abc import Sequence

from schedbus.model.answers import NodeSummary, PodSummary
from schedbus.model.devices import DeviceCounts
from schedbus.model.node import Node, Totals
from schedbus.model.pod import Pod
from schedbus.model.quantity import MOST, Amounts, readable_amounts
from schedbus.model.requests import effective_request

_NOTHING = {"cpu": 0, "memory": 0, "pods": 0}


def summarise(
    node: Node,
    totals: Totals | None,
    pods: Sequence[Pod] | None,
    devices: DeviceCounts | None = None,
) -> NodeSummary:
    return NodeSummary(
        name=node.metadata.name,
        allocatable=readable_amounts(node.status.allocatable),
        requested=requested_of(totals),
        labels=node.metadata.labels,
        ready=is_ready(node),
        unschedulable=node.spec.unschedulable,
        taints=node.spec.taints,
        pods=None if pods is None else [_summarise_pod(pod) for pod in pods],
        devices=devices,
    )


def is_ready(node: Node) -> bool:
    """The watcher keeps only the conditions that are true."""
    return any(each.type == "Ready" for each in node.status.conditions)


def requested_of(totals: Totals | None) -> Amounts:
    """Totals are exact, so that a pod can be taken out again. What is shown fits in 64 bits."""
    requested = _NOTHING | (totals.requested if totals else {})
    return {name: min(amount, MOST) for name, amount in requested.items()}


def _summarise_pod(pod: Pod) -> PodSummary:
    return PodSummary(
        namespace=pod.metadata.namespace,
        name=pod.metadata.name,
        phase=pod.status.phase,
        request=effective_request(pod),
        counted=not pod.finished,
    )
