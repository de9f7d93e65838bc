"""Reads a stream in order, and fails rather than skip a message.

It is an ordered consumer without the silent recovery: after any break the stream may have been
replaced or rolled back, and only the caller knows what that means for its state.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from typing import NamedTuple, Self

import msgspec
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import Error as NatsError

from schedbus.bus.pulls import SECOND, Limits, Pulls
from schedbus.bus.streams import NamedStream
from schedbus.model.errors import UnavailableError
from schedbus.runtime.clock import SYSTEM_CLOCK, Clock

_HEARTBEAT, _EXPIRED, _CUT_SHORT = "100", "408", "409"


class Entry(NamedTuple):
    sequence: int
    subject: str
    data: bytes
    stored_at: int = 0
    """Nanoseconds since 1970, on NATS's clock."""


class Consumer(msgspec.Struct):
    name: str
    created: datetime
    config: Limits


@asynccontextmanager
async def read(
    stream: NamedStream,
    after: int | datetime = 0,
    *,
    heartbeat: float = 1.0,
    clock: Clock = SYSTEM_CLOCK,
) -> AsyncIterator["Reader"]:
    """Use as `async with read(stream) as reader`, then `async for batch in reader`."""
    bus = stream.bus
    client = await bus.client()
    start: dict[str, object] = (
        {"deliver_policy": "by_start_time", "opt_start_time": after}
        if isinstance(after, datetime)
        else {"deliver_policy": "by_start_sequence", "opt_start_seq": after + 1}
    )
    config = start | {
        "ack_policy": "none",
        "mem_storage": True,
        "inactive_threshold": 60 * SECOND,
    }
    consumer = await stream.add_consumer(config, Consumer)
    reader = Reader(stream, client, consumer, heartbeat, clock)
    with bus.translated("subscribe"):
        subscription = await client.subscribe(f"{reader.inbox}.*", cb=reader.receive)
    try:
        yield reader
    finally:
        with suppress(NatsError):
            await subscription.unsubscribe()
            gone = f"{bus.jetstream_prefix}.CONSUMER.DELETE.{stream.name}.{consumer.name}"
            await client.publish(gone, reply=reader.inbox)


class Reader:
    """Yields what has arrived. An empty batch, one for each heartbeat, means that none is left."""

    def __init__(
        self,
        stream: NamedStream,
        client: Client,
        consumer: Consumer,
        heartbeat: float,
        clock: Clock,
    ) -> None:
        self.inbox = client.new_inbox()
        self.consumer = consumer
        self._stream = stream
        self._client = client
        self._clock = clock
        self._next = (
            f"{stream.bus.jetstream_prefix}.CONSUMER.MSG.NEXT.{stream.name}.{consumer.name}"
        )
        self._pulls = Pulls(consumer.config, heartbeat)
        self._arrived: list[Entry] = []
        self._news = asyncio.Event()
        self._delivered = 0
        self._idle = False
        self._broken = ""

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> list[Entry]:
        while not (self._arrived or self._idle):
            if self._broken or self._pulls.unanswered or not self._client.is_connected:
                cause = self._broken or "the connection was lost, or went silent"
                raise UnavailableError(f"NATS: reading {self._stream.name}: {cause}")
            self._news.clear()
            await self._pull()
            if not await self._hears():
                self._pulls.fell_silent()
        batch, self._arrived, self._idle = self._arrived, [], False
        await self._pull()  # More arrives while the caller works.
        return batch

    async def receive(self, message: Msg) -> None:
        self._news.set()
        if self._broken:
            return
        if not message.reply:
            self._note_status(message.subject, message.headers or {})
            return
        # The reply subject ends with: stream sequence, consumer sequence, time, pending.
        _, sequence, delivery, time, _ = message.reply.rsplit(".", 4)
        self._delivered += 1
        self._pulls.delivered()
        if int(delivery) == self._delivered:
            self._arrived.append(Entry(int(sequence), message.subject, message.data, int(time)))
        else:
            self._broken = "a message was lost on the way"

    def _note_status(self, subject: str, headers: dict[str, str]) -> None:
        self._pulls.answered()
        status = headers.get("Status")
        if status == _HEARTBEAT:
            if int(headers.get("Nats-Last-Consumer", self._delivered)) > self._delivered:
                self._broken = "a message was lost on the way"
            else:
                self._idle = True
        elif subject == self._reply_subject:
            # A full pull and a refused one share a status. Only the full one brought messages.
            if status == _EXPIRED or (status == _CUT_SHORT and not self._pulls.fruitless):
                self._pulls.ended()
            else:
                self._broken = headers.get("Description") or "the consumer is gone"

    @property
    def _reply_subject(self) -> str:
        return f"{self.inbox}.{self._pulls.number}"

    async def _hears(self) -> bool:
        with suppress(TimeoutError):
            async with self._stream.bus.deadline(None):
                patience = self._pulls.patience(self._clock.monotonic())
                return await self._clock.wait(self._news, patience)
        return False

    async def _pull(self) -> None:
        if self._broken or not self._client.is_connected:
            return
        if pull := self._pulls.due(self._clock.monotonic()):
            request = msgspec.json.encode(pull._asdict())
            with self._stream.bus.translated("read"):
                await self._client.publish(self._next, request, self._reply_subject)
