"""When each NRT's batch values were last written: what batchresource tells other services.

The controller stores a `LastSync`, and may add fields of its own. The record's place and these two
fields are a stored format, which replicas of different releases read and write side by side.
"""

from collections.abc import Sequence

from schedbus.model.koordinator import BATCH_CONTROLLER, LastSync
from schedbus.store.connection import Store
from schedbus.store.memory import Memory


def nrt_field(name: str) -> str:
    return f"nrt/{name}"


async def last_syncs(store: Store, nrts: Sequence[str]) -> list[LastSync | None]:
    """For each NRT's name. A dry run's writes do not count."""
    return await Memory(store, BATCH_CONTROLLER).get_each(list(map(nrt_field, nrts)), LastSync)
