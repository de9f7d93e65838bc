"""`query.nodes`."""

from collections.abc import Sequence

import msgspec

from schedbus.kinds import NODE, POD
from schedbus.model.answers import Listing, ListQuery, NodeSummary, PodSummary
from schedbus.model.node import Node, Totals
from schedbus.model.pod import Pod
from schedbus.model.quantity import Amounts, readable_amounts
from schedbus.model.requests import effective_request
from schedbus_cache.paging import choose, listing, page
from schedbus_cache.snapshot import Snapshot

_NOTHING = {"cpu": 0, "memory": 0, "pods": 0}


async def list_nodes(
    snapshot: Snapshot, cluster: str, query: ListQuery, max_bytes: int
) -> Listing[msgspec.Raw]:
    async def describe(names: Sequence[str]) -> list[NodeSummary]:
        pods = await snapshot.pods_on(names) if query.pods else {}
        nodes, totals = snapshot.nodes, snapshot.totals
        return [summarise(nodes[name], totals.get(name), pods.get(name)) for name in names]

    async with snapshot.current((POD, NODE), allow_stale=query.allow_stale) as fresh:
        names = choose("node", snapshot.nodes, query, snapshot.nodes)
        return listing(await page(names, describe, query.limit, max_bytes), cluster, fresh)


def summarise(node: Node, totals: Totals | None, pods: Sequence[Pod] | None) -> NodeSummary:
    return NodeSummary(
        name=node.metadata.name,
        allocatable=readable_amounts(node.status.allocatable),
        requested=requested_of(totals),
        labels=node.metadata.labels,
        ready=any(each.type == "Ready" for each in node.status.conditions),
        unschedulable=node.spec.unschedulable,
        taints=node.spec.taints,
        pods=None if pods is None else [_summarise_pod(pod) for pod in pods],
    )


def requested_of(totals: Totals | None) -> Amounts:
    return _NOTHING | (totals.requested if totals else {})


def _summarise_pod(pod: Pod) -> PodSummary:
    return PodSummary(
        namespace=pod.metadata.namespace,
        name=pod.metadata.name,
        phase=pod.status.phase,
        request=effective_request(pod),
        counted=not pod.finished,
    )
