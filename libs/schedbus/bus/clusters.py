"""Finds the clusters that share a bus."""

import asyncio
from contextlib import suppress

import msgspec

from schedbus.bus.connection import Bus
from schedbus.bus.jetstream import call
from schedbus.bus.subjects import Subjects
from schedbus.kinds import check_name
from schedbus.model.errors import UNREADABLE, InputError

_LISTEN_SECONDS = 0.5


class _Names(msgspec.Struct):
    streams: list[str] | None = None


class _Pong(msgspec.Struct):
    metadata: dict[str, str] = {}


async def find_clusters(bus: Bus) -> list[str]:
    """Those with a pod stream, whose services may be down, and those whose cache answers a ping."""
    names: set[str] = set()

    def hear(_subject: str, data: bytes) -> None:
        with suppress(InputError, *UNREADABLE):
            metadata = msgspec.json.decode(data, type=_Pong).metadata
            names.add(check_name("cluster", metadata.get("cluster", "")))

    client, anyone = await bus.client(), Subjects("*")
    inbox = client.new_inbox()
    async with bus.subscription(inbox, hear):
        with bus.translated("ping"):
            await client.publish("$SRV.PING.schedbus", reply=inbox)
        found = await call(bus, "STREAM.NAMES", {"subject": anyone.marker("pod")}, _Names)
        await asyncio.sleep(_LISTEN_SECONDS)
    before, after = anyone.stream("pod").split("*")
    for stream in found.streams or ():
        if stream.startswith(before) and stream.endswith(after):
            names.add(stream.removeprefix(before).removesuffix(after))
    return sorted(names)
