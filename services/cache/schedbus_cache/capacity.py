"""The `capacity.*` announcements: each node's totals at first, and then whenever they differ."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple, NoReturn

from schedbus.bus.connection import Bus
from schedbus.kinds import NODE, POD
from schedbus.model.abridge import encode_within
from schedbus.model.devices import DeviceCounts
from schedbus.model.errors import NotReadyError
from schedbus.model.events import Capacity
from schedbus.model.quantity import Amounts, readable_amounts
from schedbus.model.summaries import requested_of
from schedbus.runtime.health import TaskHealth
from schedbus_cache.devices import cluster_wide, count_devices
from schedbus_cache.snapshot import Snapshot


class _Figures(NamedTuple):
    allocatable: Amounts
    requested: Amounts
    devices: DeviceCounts | None

    @property
    def facts(self) -> object:
        """For a node without devices, it is no news whether they can be seen."""
        return self.allocatable, self.requested, self.devices or None


_COALESCE_SECONDS = 0.25
_NO_NODE = _Figures({}, requested_of(None), None)


async def announce_capacity(snapshot: Snapshot, bus: Bus, task_health: TaskHealth) -> NoReturn:
    changed = set(snapshot.nodes)
    announced: dict[str, _Figures] = {}
    classes = cluster_wide(snapshot)
    snapshot.listeners.append(changed.update)
    try:
        while True:
            if classes != (now := cluster_wide(snapshot)):
                classes = now
                changed.update(snapshot.nodes)
            if changed:
                with suppress(NotReadyError):  # Half-built totals wait until they are whole.
                    async with snapshot.current((POD, NODE), allow_stale=False):
                        names = sorted(changed)
                        devices = await count_devices(snapshot, names)
                        news = list(_differences(snapshot, names, devices, announced))
                        changed.clear()
                    max_bytes = (await bus.client()).max_payload
                    await bus.publish_all(_message(bus, *each, max_bytes) for each in news)
            task_health.ok()
            await asyncio.sleep(_COALESCE_SECONDS)
    finally:
        snapshot.listeners.remove(changed.update)


def _differences(
    snapshot: Snapshot,
    names: Iterable[str],
    devices: Mapping[str, DeviceCounts],
    announced: dict[str, _Figures],
) -> Iterator[tuple[str, _Figures]]:
    for name in names:
        node = snapshot.nodes.get(name)
        allocatable = readable_amounts(node.status.allocatable) if node else {}
        requested = requested_of(snapshot.totals.get(name))
        figures = _Figures(allocatable, requested, devices.get(name) if node else None)
        if announced.pop(name, _NO_NODE).facts != figures.facts:
            yield name, figures
        if figures != _NO_NODE:
            announced[name] = figures


def _message(bus: Bus, name: str, figures: _Figures, max_bytes: int) -> tuple[str, bytes]:
    capacity = Capacity(
        v=1,
        cluster=bus.cluster,
        name=name,
        allocatable=figures.allocatable,
        requested=figures.requested,
        devices=figures.devices,
        time=datetime.now(UTC),
    )
    return bus.subjects.capacity(name), encode_within(capacity, max_bytes)
