"""Reads a state stream in order, and fails rather than skip a message.

It is an ordered consumer without the silent recovery: after any break the stream may have been
replaced or rolled back, and only the caller knows what that means for its state.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple, Self

import msgspec
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import Error as NatsError

from schedbus.bus.streams import Stream, call
from schedbus.model.errors import UnavailableError
from schedbus.runtime.tasks import wait

_SECOND = 10**9
_PULL_MESSAGES = 1000
_PULL = msgspec.json.encode(
    {
        "batch": _PULL_MESSAGES,
        "max_bytes": 16 * 2**20,
        "expires": 30 * _SECOND,
        "idle_heartbeat": _SECOND,
    }
)
_SILENT_SECONDS = 6


class Entry(NamedTuple):
    sequence: int
    subject: str
    data: bytes


class _Consumer(msgspec.Struct):
    name: str


@asynccontextmanager
async def read(stream: Stream, after: int = 0) -> AsyncIterator["Reader"]:
    """Use as `async with read(stream) as reader`, then `async for batch in reader`."""
    bus = stream.bus
    client = await bus.client()
    config = {
        "deliver_policy": "by_start_sequence",
        "opt_start_seq": after + 1,
        "ack_policy": "none",
        "mem_storage": True,
        "num_replicas": 1,
        "inactive_threshold": 60 * _SECOND,
    }
    request = {"stream_name": stream.name, "config": config}
    consumer = await call(bus, f"CONSUMER.CREATE.{stream.name}", request, _Consumer)
    reader = Reader(stream, client, f"{stream.name}.{consumer.name}")
    with bus.translated("subscribe"):
        subscription = await client.subscribe(reader.inbox, cb=reader.receive)
    try:
        yield reader
    finally:
        with suppress(NatsError):
            await subscription.unsubscribe()
            gone = f"$JS.API.CONSUMER.DELETE.{stream.name}.{consumer.name}"
            await client.publish(gone, reply=reader.inbox)


class Reader:
    """Yields what has arrived. An empty batch, about one a second, means that nothing is left."""

    def __init__(self, stream: Stream, client: Client, consumer: str) -> None:
        self.inbox = client.new_inbox()
        self._stream = stream
        self._client = client
        self._next = f"$JS.API.CONSUMER.MSG.NEXT.{consumer}"
        self._arrived: list[Entry] = []
        self._news = asyncio.Event()
        self._delivered = 0
        self._expected = 0
        self._idle = False
        self._broken = ""

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> list[Entry]:
        # Counted in wake-ups, so that a stall of our own is not blamed on the server.
        silent = 0
        while not (self._arrived or self._idle):
            if self._broken or not self._client.is_connected or silent >= _SILENT_SECONDS:
                cause = self._broken or "the connection was lost, or went silent"
                raise UnavailableError(f"NATS: reading {self._stream.name}: {cause}")
            await self._pull()
            silent = 0 if await wait(self._news, 1) else silent + 1
        batch, self._arrived, self._idle = self._arrived, [], False
        await self._pull()  # More arrives while the caller works.
        return batch

    async def receive(self, message: Msg) -> None:
        self._news.set()
        if self._broken:
            return
        if not message.reply:
            self._note_status(message.headers or {})
            return
        # The reply subject ends with: stream sequence, consumer sequence, time, pending.
        _, sequence, delivery, _, _ = message.reply.rsplit(".", 4)
        self._delivered += 1
        self._expected -= 1
        if int(delivery) == self._delivered:
            self._arrived.append(Entry(int(sequence), message.subject, message.data))
        else:
            self._broken = "a message was lost on the way"

    def _note_status(self, headers: dict[str, str]) -> None:
        status, description = headers.get("Status"), headers.get("Description", "")
        if status == "100":
            if int(headers.get("Nats-Last-Consumer", self._delivered)) > self._delivered:
                self._broken = "a message was lost on the way"
            else:
                self._idle = True
        elif status == "408" or "maxbytes" in description.lower():
            self._expected = 0
        elif "completed" not in description.lower():
            self._broken = description or "the consumer is gone"

    async def _pull(self) -> None:
        if self._expected <= 0 and not self._broken and self._client.is_connected:
            self._expected = _PULL_MESSAGES
            with self._stream.bus.translated("read"):
                await self._client.publish(self._next, _PULL, self.inbox)
