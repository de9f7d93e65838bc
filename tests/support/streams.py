"""Reads a state stream as a test wants it."""

import msgspec

from schedbus.bus.reader import read
from schedbus.bus.streams import Stream


async def entries(stream):
    info, found = await stream.info(), []
    if info and info.state.messages:
        async with read(stream) as reader:
            async for batch in reader:
                found += batch
                if not batch or batch[-1].sequence >= info.state.last_seq:
                    break
    return found


async def events_in(bus, kind):
    """The last event of each object, tombstones included, by name."""
    stream = Stream(bus, kind)
    stored = [each.data for each in await entries(stream) if each.subject != stream.marker_subject]
    return {event["name"]: event for event in map(msgspec.json.decode, stored)}
