"""A consumer on a server whose copy of a stream has stayed behind."""

from contextlib import asynccontextmanager

import pytest

from schedbus.bus import cursor
from schedbus.bus.streams import Stream
from schedbus.model.errors import UnavailableError


async def test_a_reader_that_is_told_of_nothing_while_the_stream_has_more_starts_again(
    bus, monkeypatch
):
    # NATS cannot be made to lose a copy on demand, so the consumer reads an empty stream instead.
    stream, behind = Stream(bus, "pod"), Stream(bus, "node")
    for each in (stream, behind):
        await each.ensure("uid", 1)
    await bus.request(bus.subjects.state("pod", "default", "a"), b"{}")
    (info := await stream.existing()).config["num_replicas"] = 3
    read = cursor.read

    @asynccontextmanager
    async def misplaced(_, *arguments, **options):
        async with read(behind, *arguments, **options) as reader:
            yield reader

    async def four_segments():
        async with cursor.Cursor(stream, info).reading(heartbeat=0.1) as segments:
            return [len((await anext(segments)).entries) for _ in range(4)]

    assert await four_segments() == [1, 0, 0, 0]
    monkeypatch.setattr(cursor, "read", misplaced)
    with pytest.raises(UnavailableError, match="this copy of it is behind"):
        await four_segments()
