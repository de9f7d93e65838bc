"""One writer's turn at a kind's stream: events, markers and tombstones."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any, Generic, Literal, TypeVar

import msgspec
import structlog

from schedbus.bus.reader import read
from schedbus.bus.streams import Stream, StreamInfo
from schedbus.bus.writer import ChainWriter, write
from schedbus.kinds import Kind
from schedbus.model.errors import UNREADABLE, UnavailableError
from schedbus.model.events import Event, Marker
from schedbus.model.meta import Object, split_key
from schedbus.runtime import metrics
from schedbus.runtime.settings import Settings
from schedbus_watcher.published import PublishedIndex

log = structlog.get_logger()

T = TypeVar("T", bound=Object)

_encode = msgspec.json.Encoder().encode
_AT_ONCE = 200
_STUBS_SHOWN = 10


@asynccontextmanager
async def open_outlet(
    stream: Stream, kind: Kind[T], settings: Settings, cluster_uid: str
) -> AsyncIterator["StreamPublisher[T]"]:
    """The stream is the watcher's memory, so each turn begins by reading it."""
    info = await stream.ensure(cluster_uid, settings.stream_replicas)
    async with write(stream, info.state.last_seq) as writer:
        publisher = StreamPublisher(stream, writer, kind, settings, cluster_uid)
        await publisher.load(info)
        yield publisher


class StreamPublisher(Generic[T]):
    """Hold `lock` from making events until they are sent, so that markers add up."""

    def __init__(
        self, stream: Stream, writer: ChainWriter, kind: Kind[T], settings: Settings, uid: str
    ) -> None:
        self.published = PublishedIndex(stream.bus.cluster, kind, settings.filters)
        self.lock = asyncio.Lock()
        self._stream = stream
        self._subjects = stream.bus.subjects
        self._writer = writer
        self._kind = kind
        self._settings = settings
        self._cluster_uid = uid
        self._turn = secrets.token_hex(4)
        self._least_messages = 0
        self._swept = 0
        """No tombstone is left at or before this sequence."""

    async def load(self, info: StreamInfo) -> None:
        end = self._swept = info.state.last_seq
        garbage = []
        if info.state.messages:
            async with read(self._stream) as reader:
                async for batch in reader:
                    for sequence, subject, data, _ in batch:
                        if event := self._ours(subject, data):
                            self.published.restore(event)
                            if event.gone:
                                self._swept = min(self._swept, sequence - 1)
                        elif subject != self._stream.marker_subject:
                            garbage.append(sequence)
                    if not batch or batch[-1].sequence >= end:
                        break
        if garbage:
            log.warning("removing messages that are not ours", stream=self._stream.name)
        for sequence in garbage:
            await self._stream.remove(sequence)

    async def send(self, events: Sequence[Event[T]]) -> None:
        """Store the events, and then announce them."""
        payloads = [self._payload(event) for event in events]
        kind, subjects = self._kind.name, self._subjects
        state = [subjects.state(kind, event.namespace, event.name) for event in events]
        await self._writer.append(list(zip(state, payloads, strict=True)))
        await self._stream.bus.publish_all(zip(map(subjects.event, events), payloads, strict=True))
        metrics.events_published.labels(subjects.cluster, kind).inc(len(events))

    async def send_missed(self, keys: Collection[str]) -> None:
        """Tombstones for objects that went unseen, each with its last published form."""
        ordered = sorted(keys)
        for first in range(0, len(ordered), _AT_ONCE):
            part = ordered[first : first + _AT_ONCE]
            found = await asyncio.gather(*map(self._recall, part))
            now = datetime.now(UTC)
            pairs = zip(part, found, strict=True)
            await self.send([self.published.missed(key, last, now) for key, last in pairs])

    async def mark(
        self, state: Literal["synced", "absent", "forbidden"], confirmed_at: datetime
    ) -> None:
        async with self.lock:
            tally = self.published.tally
            marker = Marker(
                v=1,
                cluster=self._subjects.cluster,
                kind=self._kind.name,
                state=state,
                count=tally.count,
                hash=tally.hash,
                time=datetime.now(UTC),
                confirmed_at=confirmed_at,
                cluster_uid=self._cluster_uid,
                informer_mode=self._settings.informer_mode,
                stubs=dict(islice(self.published.stubs.items(), _STUBS_SHOWN)),
                turn=self._turn,
            )
            await self._writer.append([(self._stream.marker_subject, _encode(marker))])

    async def tidy(self) -> None:
        """Expire old tombstones, and notice if anything else has taken messages away."""
        async with self.lock:
            least = max(self._least_messages, self.published.tally.count + 1)
        info = await self._stream.info()
        if info is None or info.state.messages < least:
            raise UnavailableError(f"NATS: {self._stream.name} has lost messages")
        # A publish replaces a message or adds one, so only we make the number fall.
        self._least_messages = info.state.messages
        limit = datetime.now(UTC) - timedelta(seconds=self._settings.tombstone_ttl)
        while (message := await self._stream.first_from(self._swept + 1)) and message.time < limit:
            if (event := self._ours(message.subject, message.data)) and event.gone:
                self._least_messages -= 1
                await self._stream.remove(message.sequence)
            self._swept = message.sequence

    def _payload(self, event: Event[T]) -> bytes:
        payload = _encode(event)
        if len(payload) > self._writer.max_bytes:
            log.warning("too large for NATS", kind=event.kind, key=event.key, size=len(payload))
            for smaller in self.published.shrink(event, len(payload)):
                if len(payload := _encode(smaller)) <= self._writer.max_bytes:
                    break
        return payload

    async def _recall(self, key: str) -> T | None:
        subject = self._subjects.state(self._kind.name, *split_key(key))
        message = await self._stream.last(subject)
        event = message and self._ours(subject, message.data)
        return event.object if event else None

    def _ours(self, subject: str, data: bytes) -> Event[Any] | None:
        with suppress(*UNREADABLE):
            event = self._kind.decode_event(data)
            if subject == self._subjects.state(self._kind.name, event.namespace, event.name):
                return event
        return None
