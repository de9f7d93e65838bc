"""Each node's own DRA devices, for `query.nodes` and `capacity.*`."""

import asyncio
from collections.abc import Sequence

from schedbus.kinds.devices import DEVICECLASS, DEVICETAINTRULE, RESOURCESLICE
from schedbus.model.devices import DeviceCounts
from schedbus.scheduling.rules.devices.usage import DEVICE_KINDS, device_usage
from schedbus_cache.snapshot import Snapshot

_NODES_AT_ONCE = 100


async def count_devices(
    snapshot: Snapshot, names: Sequence[str], *, allow_stale: bool = False
) -> dict[str, DeviceCounts]:
    """Call within `current`. Empty while devices cannot be seen, which holds up nothing else."""
    if not _are_visible(snapshot, allow_stale):
        return {}
    counts: dict[str, DeviceCounts] = {name: {} for name in names}
    if snapshot.state.objects(RESOURCESLICE):
        await snapshot.settle()
        for first in range(0, len(names), _NODES_AT_ONCE):
            found = device_usage(snapshot.state, names[first : first + _NODES_AT_ONCE])
            for node, classes in found.items():
                counts[node] = {name: each.amount for name, each in classes.items()}
            await asyncio.sleep(0)
    return counts


def cluster_wide(snapshot: Snapshot) -> object:
    """What the counts depend on that belongs to no node."""
    classes, rules = snapshot.state.objects(DEVICECLASS), snapshot.state.objects(DEVICETAINTRULE)
    return _are_visible(snapshot, False), [*classes.values(), *rules.values()]


def _are_visible(snapshot: Snapshot, allow_stale: bool) -> bool:
    views = [snapshot.view_of(kind) for kind in DEVICE_KINDS]
    return all(view.known and (allow_stale or not view.problem) for view in views)
