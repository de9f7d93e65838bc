"""Appends to a state stream so that only one writer's history can ever land.

Each message names the one before it. Once anything else is stored, or one of ours is refused,
all that follow are refused too. Expected sequences alone would not do: a deposed writer's tail
could meet the very sequence that it expects.

From NATS 2.12 on, an atomic batch with one expected sequence does the same. There it has to: a
recent server takes a broken chain for a write error, and stops a replicated stream for good.

An older server's replicated stream can have neither. Each copy checks the chain by itself, and one
that restarts forgets the last id, so it refuses all that follows while the others store it. There
each message expects a sequence, and waits for its ack.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, suppress

import msgspec
from nats.aio.msg import Msg
from nats.errors import Error as NatsError

from schedbus.bus.jetstream import JetStreamError, Reply
from schedbus.bus.protocol import SturdyClient
from schedbus.bus.streams import Stream
from schedbus.model.errors import UnavailableError

ACK_SECONDS = 10.0
_HEADER_ROOM = 256
_AT_ONCE = 1000
"""The longest batch that a server takes by default."""


@asynccontextmanager
async def write(stream: Stream, after: int) -> AsyncIterator["ChainWriter"]:
    """`after` is the last sequence in the stream when the caller read it."""
    client = await stream.bus.client()
    config = (await stream.existing()).config
    atomic, replicated = config.get("allow_atomic", False), config["num_replicas"] > 1
    writer = ChainWriter(stream, client, after, atomic=atomic, replicated=replicated)
    with stream.bus.translated("subscribe"):
        subscription = await client.subscribe(writer.inbox, cb=writer.acks.put)
    try:
        yield writer
    finally:
        with suppress(NatsError):
            await subscription.unsubscribe()


class ChainWriter:
    def __init__(
        self,
        stream: Stream,
        client: SturdyClient,
        after: int,
        *,
        atomic: bool,
        replicated: bool = False,
    ) -> None:
        self.inbox = client.new_inbox()
        self.acks: asyncio.Queue[Msg] = asyncio.Queue()
        self.max_bytes = client.max_payload - _HEADER_ROOM
        """nats-py's own check leaves out the headers, and the server would hang up on us."""
        self._stream = stream
        self._client = client
        self._id = secrets.token_hex(6)
        self._after = self._last = after
        self._guard = self._in_one_batch if atomic or replicated else self._in_a_chain
        self._at_once = 1 if replicated and not atomic else _AT_ONCE
        self._intact = True

    async def append(self, messages: Sequence[tuple[str, bytes]]) -> None:
        """Return once all are stored. After a failure some may be, and the writer is spent."""
        what = f"publishing to {self._stream.name}"
        if not self._intact:
            raise UnavailableError(f"NATS: {what}: an earlier publish failed")
        self._intact = False
        with self._stream.bus.translated(what):
            for first in range(0, len(messages), self._at_once):
                part = messages[first : first + self._at_once]
                try:
                    async with self._stream.bus.deadline(ACK_SECONDS):
                        await self._send(what, part)
                except JetStreamError as error:
                    await self._check_room(error, part)
                    raise
        self._intact = True

    async def _check_room(
        self, refusal: JetStreamError, messages: Sequence[tuple[str, bytes]]
    ) -> None:
        """No code tells a full stream, and within a chain it looks like a second writer."""
        info = await self._stream.info()
        needed = sum(len(subject) + len(data) + _HEADER_ROOM for subject, data in messages)
        if info and 0 < (limit := info.config["max_bytes"]) <= info.state.bytes + needed:
            raise UnavailableError(
                f"{refusal}; it holds {info.state.bytes} of {limit} bytes: "
                f"raise --stream-max-bytes for {self._stream.kind}"
            )

    async def _send(self, what: str, messages: Sequence[tuple[str, bytes]]) -> None:
        # The last ack vouches for them all. The first names the cause of most refusals.
        acked = {0, len(messages) - 1}
        guarded = enumerate(zip(messages, self._guard(len(messages)), strict=True))
        await self._client.publish_many(
            [
                (subject, payload, self.inbox if at in acked else "", headers)
                for at, ((subject, payload), headers) in guarded
            ]
        )
        for _ in acked:
            _check(what, await self.acks.get())
        self._last += len(messages)

    def _in_a_chain(self, count: int) -> Iterator[dict[str, str]]:
        for last in range(self._last, self._last + count):
            expects = {"Nats-Expected-Last-Msg-Id": f"{self._id}-{last}"}
            if last == self._after:
                expects = {"Nats-Expected-Last-Sequence": str(last)}
            yield {"Nats-Msg-Id": f"{self._id}-{last + 1}", **expects}

    def _in_one_batch(self, count: int) -> Iterator[dict[str, str]]:
        for number in range(1, count + 1):
            headers = {"Nats-Expected-Last-Sequence": str(self._last)} if number == 1 else {}
            if count > 1:
                headers["Nats-Batch-Id"] = f"{self._id}-{self._last}"
                headers["Nats-Batch-Sequence"] = str(number)
                if number == count:
                    headers["Nats-Batch-Commit"] = "1"
            yield headers


def _check(what: str, ack: Msg) -> None:
    if not ack.data and ack.headers:
        raise UnavailableError(f"NATS: {what}: the stream is gone, or has no leader")
    # A batch that has begun well gets an empty ack.
    if ack.data and (error := msgspec.json.decode(ack.data, type=Reply).error):
        raise JetStreamError(what, error)
