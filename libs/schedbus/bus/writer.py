"""Appends to a state stream so that only one writer's history can ever land.

Each message names the one before it. Once anything else is stored, or one of ours is refused,
all that follow are refused too. Expected sequences alone would not do: a deposed writer's tail
could meet the very sequence that it expects.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

import msgspec
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import Error as NatsError

from schedbus.bus.streams import JetStreamError, Reply, Stream
from schedbus.model.errors import UnavailableError

ACK_SECONDS = 10.0
_HEADER_ROOM = 256


@asynccontextmanager
async def write(stream: Stream, after: int) -> AsyncIterator["ChainWriter"]:
    """`after` is the last sequence in the stream when the caller read it."""
    client = await stream.bus.client()
    writer = ChainWriter(stream, client, after)
    with stream.bus.translated("subscribe"):
        subscription = await client.subscribe(writer.inbox, cb=writer.acks.put)
    try:
        yield writer
    finally:
        with suppress(NatsError):
            await subscription.unsubscribe()


class ChainWriter:
    def __init__(self, stream: Stream, client: Client, after: int) -> None:
        self.inbox = client.new_inbox()
        self.acks: asyncio.Queue[Msg] = asyncio.Queue()
        self.max_bytes = client.max_payload - _HEADER_ROOM
        """nats-py's own check leaves out the headers, and the server would hang up on us."""
        self._stream = stream
        self._client = client
        self._id = secrets.token_hex(6)
        self._count = 0
        self._expects = {"Nats-Expected-Last-Sequence": str(after)}
        self._intact = True

    async def append(self, messages: Sequence[tuple[str, bytes]]) -> None:
        """Return once all are stored. After a failure some may be, and the writer is spent."""
        what = f"publishing to {self._stream.name}"
        if not self._intact:
            raise UnavailableError(f"NATS: {what}: an earlier publish failed")
        self._intact = False
        # The last ack vouches for the whole chain. The first names the cause of most refusals.
        acked = {0, len(messages) - 1} if messages else set()
        with self._stream.bus.translated(what):
            async with self._stream.bus.deadline(ACK_SECONDS):
                for position, (subject, payload) in enumerate(messages):
                    self._count += 1
                    name = f"{self._id}-{self._count}"
                    headers = {"Nats-Msg-Id": name, **self._expects}
                    self._expects = {"Nats-Expected-Last-Msg-Id": name}
                    reply = self.inbox if position in acked else ""
                    await self._client.publish(subject, payload, reply, headers)
                for _ in acked:
                    _check(what, await self.acks.get())
        self._intact = True


def _check(what: str, ack: Msg) -> None:
    if not ack.data:
        raise UnavailableError(f"NATS: {what}: the stream is gone, or has no leader")
    if error := msgspec.json.decode(ack.data, type=Reply).error:
        raise JetStreamError(what, error)
