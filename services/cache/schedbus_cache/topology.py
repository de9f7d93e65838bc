"""`query.topology`."""

from collections.abc import Sequence

import msgspec

from schedbus.kinds import NODE, NRT, POD
from schedbus.model.answers import Listing, ListQuery
from schedbus.model.zones import NodeTopology
from schedbus.scheduling.rules.numa import freshness
from schedbus.store.connection import Store
from schedbus.store.last_sync import last_syncs
from schedbus_cache.paging import choose, listing, page
from schedbus_cache.snapshot import Snapshot


async def list_topology(
    snapshot: Snapshot, store: Store, cluster: str, query: ListQuery, max_bytes: int
) -> Listing[msgspec.Raw]:
    async def describe(names: Sequence[str]) -> list[NodeTopology]:
        pods = await snapshot.pods_on(names)
        synced = await last_syncs(store, names)
        items = []
        for name, last in zip(names, synced, strict=True):
            nrt = snapshot.nrts[name]
            items.append(freshness.describe(nrt, pods[name], snapshot.informer_mode))
            if last and last.uid == nrt.metadata.uid:
                items[-1].last_sync = last.last_sync
        return items

    async with snapshot.current((POD, NODE, NRT), allow_stale=query.allow_stale) as fresh:
        names = choose("NodeResourceTopology", snapshot.nrts, query, snapshot.nodes)
        return listing(await page(names, describe, query.limit, max_bytes), cluster, fresh)
