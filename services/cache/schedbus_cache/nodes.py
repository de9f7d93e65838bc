"""`query.nodes`."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

import msgspec

from schedbus.kinds import NODE, POD
from schedbus.model.answers import Listing, ListQuery, NodeSummary
from schedbus.model.meta import object_key
from schedbus.model.summaries import summarise
from schedbus_cache.devices import count_devices
from schedbus_cache.paging import choose, listing, page
from schedbus_cache.snapshot import Snapshot


async def list_nodes(
    snapshot: Snapshot, cluster: str, query: ListQuery, max_bytes: int
) -> Listing[msgspec.Raw]:
    async def describe(names: Sequence[str]) -> list[NodeSummary]:
        pods = await snapshot.pods_on(names) if query.pods else {}
        devices = await count_devices(snapshot, names, allow_stale=query.allow_stale)
        nodes, totals = snapshot.nodes, snapshot.totals
        if query.pods_after:
            pods = {
                name: [e for e in own if e.key > query.pods_after] for name, own in pods.items()
            }
        found = (summarise(nodes[n], totals.get(n), pods.get(n), devices.get(n)) for n in names)
        return [_first_pods(each, max_bytes // 2) for each in found]

    async with snapshot.current((POD, NODE), allow_stale=query.allow_stale) as fresh:
        names = choose("node", snapshot.nodes, query, snapshot.nodes)
        return listing(await page(names, describe, query.limit, max_bytes), cluster, fresh)


def _first_pods(node: NodeSummary, max_bytes: int) -> NodeSummary:
    pods = node.pods or []
    if len(msgspec.json.encode(pods)) > max_bytes:
        sizes = list(accumulate(len(msgspec.json.encode(each)) + 1 for each in pods))
        node.pods = pods[: max(bisect_right(sizes, max_bytes), 1)]
        if len(node.pods) < len(pods):
            last = node.pods[-1]
            node.pods_next, node.truncated = object_key(last.namespace, last.name), True
    return node
