"""Reads, writes and applies a state stream as a test wants it."""

import asyncio
from contextlib import asynccontextmanager

import msgspec

from schedbus.bus.reader import read
from schedbus.bus.streams import Stream
from schedbus.runtime.clock import SYSTEM_CLOCK
from schedbus.runtime.health import Health
from schedbus.runtime.patrol import Patrol
from schedbus.runtime.settings import Settings
from schedbus.runtime.tasks import stop
from schedbus.store.checkpoints import stored_tokens
from schedbus_cache.applier import Applier
from schedbus_watcher.publisher import PublishOptions, open_publisher


async def entries(stream):
    info, found = await stream.info(), []
    if info and info.state.messages:
        async with read(stream) as reader:
            async for batch in reader:
                found += batch
                if not batch or batch[-1].sequence >= info.state.last_seq:
                    break
    return found


async def first_from(stream, sequence):
    everything = stream.bus.subjects.within(f"{stream.kind}.>")
    return await stream._get(seq=sequence, subject=everything, next=True)


async def events_in(bus, kind):
    """The last event of each object, tombstones included, by name."""
    stream = Stream(bus, kind)
    stored = [each.data for each in await entries(stream) if each.subject != stream.marker_subject]
    return {event["name"]: event for event in map(msgspec.json.decode, stored)}


def publishing(bus, kind, clock=SYSTEM_CLOCK):
    """A watcher's turn at a kind's stream, with the default settings."""
    options = PublishOptions.of(Settings())
    return open_publisher(Stream(bus, kind.name), kind, options, "uid", clock)


@asynccontextmanager
async def applying(bus, store, kind, clock=SYSTEM_CLOCK):
    """A cache's work on one kind, for the block. Gives its Health."""
    health, patrol = Health(), Patrol(lambda: stored_tokens(store, [kind.name]), 0.05)
    applier = Applier(Stream(bus, kind.name), store, 60, patrol, clock)
    work = {kind.name: applier.run, "patrol": patrol.run}
    tasks = [asyncio.create_task(health.keep_running(bus.cluster, *each)) for each in work.items()]
    try:
        yield health
    finally:
        await stop(*tasks)
