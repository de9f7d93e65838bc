"""One writer's turn at a kind's stream: events, markers and tombstones."""

import asyncio
import math
import secrets
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice
from typing import Any, Generic, Literal, NoReturn, Self, TypeVar

import msgspec
import structlog

from schedbus.bus.cursor import Cursor
from schedbus.bus.reader import Entry
from schedbus.bus.stream_clock import StreamClock
from schedbus.bus.streams import Stream, StreamInfo
from schedbus.bus.writer import ChainWriter, write
from schedbus.kinds import Filters, Kind
from schedbus.model.errors import UNREADABLE, UnavailableError
from schedbus.model.events import Event, Marker
from schedbus.model.meta import Object, split_key
from schedbus.runtime import metrics
from schedbus.runtime.clock import SYSTEM_CLOCK, Clock
from schedbus.runtime.patrol import Patrol
from schedbus.runtime.settings import Settings
from schedbus.runtime.tasks import run_all
from schedbus_watcher.published import PublishedIndex

log = structlog.get_logger()

T = TypeVar("T", bound=Object)

Streams = Mapping[str, StreamInfo]

_encode = msgspec.json.Encoder().encode
_AT_ONCE = 200
_STUBS_SHOWN = 10
_SAME_MOMENT = timedelta(seconds=0.1)


@dataclass(frozen=True)
class PublishOptions:
    filters: Filters
    stream_replicas: int
    tombstone_ttl: float

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings.filters, settings.stream_replicas, settings.tombstone_ttl)


@asynccontextmanager
async def open_publisher(
    stream: Stream,
    kind: Kind[T],
    options: PublishOptions,
    cluster_uid: str,
    clock: Clock = SYSTEM_CLOCK,
) -> AsyncIterator["StreamPublisher[T]"]:
    """The stream is the watcher's memory, so each turn begins by reading it."""
    info = await stream.ensure(cluster_uid, options.stream_replicas)
    async with write(stream, info.state.last_seq) as writer:
        publisher = StreamPublisher(stream, writer, kind, options, cluster_uid, clock)
        await publisher.load(info)
        yield publisher


class StreamPublisher(Generic[T]):
    """Hold `lock` from making events until they are sent, so that markers add up."""

    def __init__(
        self,
        stream: Stream,
        writer: ChainWriter,
        kind: Kind[T],
        options: PublishOptions,
        cluster_uid: str,
        clock: Clock,
    ) -> None:
        self.published = PublishedIndex(stream.bus.cluster, kind, options.filters)
        self.lock = asyncio.Lock()
        self._stream = stream
        self._subjects = stream.bus.subjects
        self._writer = writer
        self._kind = kind
        self._options = options
        self._cluster_uid = cluster_uid
        self._clock = clock
        self._stream_clock = StreamClock(stream, clock)
        self._turn = secrets.token_hex(4)
        self._end = 0
        """The sequence of our last message."""
        self._marked: tuple[int, datetime] | None = None
        """The sequence of our last marker, and what it confirmed."""
        self._least_messages = 0
        self._swept = 0
        """No tombstone is left at or before this sequence."""
        self._sweep_at = -math.inf

    async def load(self, info: StreamInfo) -> None:
        cursor = Cursor(self._stream, info, clock=self._clock)
        self._end = self._swept = cursor.end
        garbage = []
        if info.state.messages:
            async with cursor.reading() as segments:
                async for entries, marker, sequence in segments:
                    garbage += [each.sequence for each in entries if not self._restore(each)]
                    if sequence >= cursor.end or not (entries or marker):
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
        await self._append(list(zip(state, payloads, strict=True)))
        await self._stream.bus.publish_all(zip(map(subjects.event, events), payloads, strict=True))
        metrics.events_published.labels(subjects.cluster, kind).inc(len(events))

    async def send_missed(self, keys: Collection[str]) -> None:
        """Tombstones for objects that went unseen, each with its last published form."""
        ordered = sorted(keys)
        for first in range(0, len(ordered), _AT_ONCE):
            part = ordered[first : first + _AT_ONCE]
            found = await asyncio.gather(*map(self._recall, part))
            now = self._clock.now()
            pairs = zip(part, found, strict=True)
            await self.send([self.published.missed(key, last, now) for key, last in pairs])

    async def mark(
        self, state: Literal["synced", "absent", "forbidden"], confirmed_at: datetime
    ) -> None:
        _, nats = await self._stream_clock.read()
        async with self.lock:
            tally = self.published.tally
            marker = Marker(
                v=1,
                cluster=self._subjects.cluster,
                kind=self._kind.name,
                state=state,
                count=tally.count,
                hash=tally.hash,
                time=self._clock.now(),
                stream_time=nats.earliest(self._clock.monotonic()),
                confirmed_at=confirmed_at,
                cluster_uid=self._cluster_uid,
                informer_mode=self._options.filters.informer_mode,
                stubs=dict(islice(self.published.stubs.items(), _STUBS_SHOWN)),
                turn=self._turn,
            )
            await self._append([(self._stream.marker_subject, _encode(marker))])
            self._marked = self._end, confirmed_at

    async def maintain(self, confirmed_at: Callable[[], datetime], patrol: Patrol[Streams]) -> None:
        """Mark and tidy whenever there is cause. A quiet kind costs no request of its own."""
        connection = await self._stream.bus.client()

        def has_news(streams: Streams) -> bool:
            """Or the stream is not as we left it, in which case the marker will be refused."""
            info = streams.get(self._kind.name)
            if not (self._marked and info and connection.is_connected):
                return True
            sequence, confirmed = self._marked
            as_we_left_it = sequence == self._end == info.state.last_seq
            return not as_we_left_it or confirmed_at() > confirmed + _SAME_MOMENT

        def is_untidy(streams: Streams) -> bool:
            info = streams.get(self._kind.name)
            counted = info and info.state.messages == self._least_messages
            return not counted or self._clock.monotonic() >= self._sweep_at

        async def keep_marking() -> NoReturn:
            while True:
                await patrol.until(has_news)
                await self.mark("synced", confirmed_at())

        async def keep_tidy() -> NoReturn:
            while True:
                await self.tidy()
                await patrol.until(is_untidy)

        await run_all(keep_marking(), keep_tidy())

    async def tidy(self) -> None:
        """Expire old tombstones, and notice if anything else has taken messages away."""
        async with self.lock:
            least = max(self._least_messages, self.published.tally.count + 1)
        info, nats = await self._stream_clock.read()
        if info.state.messages < least:
            raise UnavailableError(f"NATS: {self._stream.name} has lost messages")
        # A publish replaces a message or adds one, so only we make the number fall.
        self._least_messages = info.state.messages
        if (now := self._clock.monotonic()) >= self._sweep_at:
            limit = nats.earliest(now) - timedelta(seconds=self._options.tombstone_ttl)
            self._sweep_at = now + await self._sweep(limit)

    async def _sweep(self, limit: datetime) -> float:
        """Remove the tombstones from before then. Returns the seconds until another can expire."""
        while message := await self._stream.first_from(self._swept + 1):
            if message.time >= limit:
                return min((message.time - limit).total_seconds(), self._options.tombstone_ttl)
            if (event := self._ours(message.subject, message.data)) and event.gone:
                self._least_messages -= 1
                await self._stream.remove(message.sequence)
            self._swept = message.sequence
        return self._options.tombstone_ttl

    async def _append(self, messages: Sequence[tuple[str, bytes]]) -> None:
        await self._writer.append(messages)
        self._end += len(messages)

    def _restore(self, entry: Entry) -> bool:
        """False for garbage. Any on the marker's subject goes with our first marker."""
        if event := self._ours(entry.subject, entry.data):
            self.published.restore(event)
            if event.gone:
                self._swept = min(self._swept, entry.sequence - 1)
        return event is not None or entry.subject == self._stream.marker_subject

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
