"""`query.nodes`."""

from collections.abc import Sequence

import msgspec

from schedbus.kinds import NODE, POD
from schedbus.model.answers import Listing, ListQuery, NodeSummary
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
        return [summarise(nodes[n], totals.get(n), pods.get(n), devices.get(n)) for n in names]

    async with snapshot.current((POD, NODE), allow_stale=query.allow_stale) as fresh:
        names = choose("node", snapshot.nodes, query, snapshot.nodes)
        return listing(await page(names, describe, query.limit, max_bytes), cluster, fresh)
