"""`query.topology`."""

from collections.abc import Sequence

import msgspec

from schedbus.kinds import NODE, NRT, POD
from schedbus.model.answers import Listing, ListQuery
from schedbus.model.koordinator import SyncContext, nrt_context_field
from schedbus.model.zones import NodeTopology
from schedbus.scheduling.rules.numa import freshness
from schedbus.store.memory import Memory
from schedbus_cache.paging import choose, listing, page
from schedbus_cache.snapshot import Snapshot


async def list_topology(
    snapshot: Snapshot, contexts: Memory, cluster: str, query: ListQuery, max_bytes: int
) -> Listing[msgspec.Raw]:
    """`contexts` is the batchresource controller's memory."""

    async def describe(names: Sequence[str]) -> list[NodeTopology]:
        pods = await snapshot.pods_on(names)
        synced = await contexts.get_each(list(map(nrt_context_field, names)), SyncContext)
        items = []
        for name, context in zip(names, synced, strict=True):
            nrt = snapshot.nrts[name]
            items.append(freshness.describe(nrt, pods[name], snapshot.informer_mode))
            if context and context.uid == nrt.metadata.uid:
                items[-1].last_sync = context.last_sync
        return items

    async with snapshot.current((POD, NODE, NRT), allow_stale=query.allow_stale) as fresh:
        names = choose("NodeResourceTopology", snapshot.nrts, query, snapshot.nodes)
        return listing(await page(names, describe, query.limit, max_bytes), cluster, fresh)
