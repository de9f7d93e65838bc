"""A reader on servers that limit its pulls, or lose them."""

import asyncio
from dataclasses import replace

import pytest

from schedbus.bus import pulls
from schedbus.bus.connection import Bus
from schedbus.bus.reader import Reader, read
from schedbus.bus.streams import Stream
from schedbus.bus.writer import write
from schedbus.model.errors import UnavailableError
from schedbus_sandbox.brokers import NatsServer
from tests.support.streams import entries


async def made(bus):
    stream = Stream(bus, "node")
    await stream.ensure("uid", 1)
    return stream


def messages(bus, numbers):
    return [(bus.subjects.state("node", "", f"n{number}"), b"x") for number in numbers]


async def test_a_server_with_max_request_batch_is_read_whole(settings, tmp_path):
    with NatsServer(tmp_path, jetstream="limits { max_request_batch: 500 }") as server:
        async with Bus(replace(settings, nats_url=server.url)) as bus:
            stream = await made(bus)
            async with write(stream, 0) as writer:
                await writer.append(messages(bus, range(1201)))
            assert [entry.sequence for entry in await entries(stream)] == list(range(1, 1202))


async def test_a_pull_that_expires_without_a_word_is_followed_by_another(bus, monkeypatch):
    """NATS 2.9.10 drops about one 408 in seventy. Here every one is dropped."""
    receive, dropped = Reader.receive, []

    async def without_408(self, message):
        if (message.headers or {}).get("Status") == "408":
            dropped.append(message)
        else:
            await receive(self, message)

    monkeypatch.setattr(Reader, "receive", without_408)
    monkeypatch.setattr(pulls, "_PROBE_SECONDS", 0.2)
    monkeypatch.setattr(pulls, "_SECONDS", 0.2)
    stream, sequence = await made(bus), 0
    async with read(stream) as reader, write(stream, 0) as writer, asyncio.timeout(60):
        while len(dropped) < 4:
            await writer.append(messages(bus, [0]))
            while not (batch := await anext(reader)):
                pass
            assert batch[0].sequence == (sequence := sequence + 1)


async def test_a_refused_pull_is_an_error_and_no_loop(bus):
    stream = await made(bus)
    async with write(stream, 0) as writer:
        await writer.append([(bus.subjects.state("node", "", "big"), bytes(5000))])
    async with read(stream) as reader:
        reader.consumer.config.max_bytes = 1000
        with pytest.raises(UnavailableError, match="MaxBytes"):
            await anext(reader)
