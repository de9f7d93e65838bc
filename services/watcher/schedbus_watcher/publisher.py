"""One writer's turn at a kind's stream: events, markers and tombstones."""

import asyncio
import math
import secrets
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice
from typing import Any, Generic, Literal, NoReturn, Self, TypeVar

import msgspec
import structlog

from schedbus.bus.cursor import Cursor
from schedbus.bus.stream_clock import StreamClock
from schedbus.bus.streams import Stream, StreamInfo
from schedbus.bus.writer import ChainWriter, write
from schedbus.kinds import Filters, Kind
from schedbus.model.errors import UnavailableError
from schedbus.model.events import Event, Marker, WatchPosition
from schedbus.model.freshness import ClockReading
from schedbus.model.meta import Object, split_key
from schedbus.runtime import metrics
from schedbus.runtime.clock import SYSTEM_CLOCK, Clock
from schedbus.runtime.patrol import Patrol
from schedbus.runtime.settings import Settings
from schedbus.runtime.tasks import run_all
from schedbus_watcher.replay import Replay, Tombstone, own_event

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
    tombstone_limit: int

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(
            settings.filters,
            settings.stream_replicas,
            settings.tombstone_ttl,
            settings.tombstone_limit,
        )


@asynccontextmanager
async def open_publisher(
    stream: Stream,
    kind: Kind[T],
    options: PublishOptions,
    cluster_uid: str,
    clock: Clock = SYSTEM_CLOCK,
    replay: Replay[T] | None = None,
) -> AsyncIterator["StreamPublisher[T]"]:
    """The stream is the watcher's memory, so each turn begins by reading what `replay` has not."""
    info = await stream.ensure(cluster_uid, options.stream_replicas)
    if replay:
        await _catch_up(replay, Cursor(stream, info, replay.place, clock), info)
    # Only a marker that adds up shows that a standby has missed nothing.
    if not (replay and replay.anchor):
        replay = Replay(stream.bus.subjects, kind, options.filters)
        await _catch_up(replay, Cursor(stream, info, clock=clock), info)
    if replay.garbage:
        log.warning("removing messages that are not ours", stream=stream.name)
    for sequence in replay.garbage:
        await stream.remove(sequence)
    async with write(stream, info.state.last_seq) as writer:
        end = info.state.last_seq
        yield StreamPublisher(stream, writer, kind, options, cluster_uid, clock, replay, end)


async def _catch_up(replay: Replay[Any], cursor: Cursor, info: StreamInfo) -> None:
    if cursor.discontinuity:
        replay.anchor = None
    elif info.state.messages and cursor.sequence < cursor.end:
        async with cursor.reading() as segments:
            async for entries, marker, sequence in segments:
                replay.take(entries, marker, cursor.place)
                if sequence >= cursor.end or not (entries or marker):
                    break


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
        replay: Replay[T],
        end: int,
    ) -> None:
        self.published, self.anchor = replay.published, replay.anchor
        self.position: Callable[[], WatchPosition | None] = lambda: None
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
        self._end = end
        """The sequence of our last message."""
        self._marked: tuple[int, datetime] | None = None
        """The sequence of our last marker, and what it confirmed."""
        self._least_messages = 0
        self._tombstones = OrderedDict(replay.tombstones)
        self._sweep_at = -math.inf
        self._nats: ClockReading | None = None

    async def send(self, events: Iterable[Event[T]]) -> int:
        """Store the events, and then announce them. Returns how many there were.

        It lets go of each event before it takes the next. A page's objects, all alive at once,
        would not fit the processor's cache.
        """
        kind, subjects = self._kind.name, self._subjects
        stored, announced, fates = [], [], []
        for event in events:
            payload = self._payload(event)
            stored.append((subjects.state(kind, event.namespace, event.name), payload))
            announced.append((subjects.event(event), payload))
            fates.append((event.key, event.gone))
        if stored:
            await self._append(stored)
            await self._note_tombstones(fates)
            await self._stream.bus.publish_all(announced)
            metrics.events_published.labels(subjects.cluster, kind).inc(len(stored))
        return len(stored)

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
                watch=self.position(),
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
            return not counted or self._excess > 0 or self._clock.monotonic() >= self._sweep_at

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
        """Remove old tombstones, and notice if anything else has taken messages away."""
        async with self.lock:
            least = max(self._least_messages, self.published.tally.count + 1)
        info, nats = await self._stream_clock.read()
        self._nats = nats
        if info.state.messages < least:
            raise UnavailableError(f"NATS: {self._stream.name} has lost messages")
        # A publish replaces a message or adds one, so only we make the number fall.
        self._least_messages = info.state.messages
        now, ttl = self._clock.monotonic(), self._options.tombstone_ttl
        limit = nats.earliest(now).timestamp() - ttl
        while due := self._due(limit):
            self._least_messages -= len(due)
            await asyncio.gather(*(self._stream.remove(each.sequence) for each in due))
        oldest = next((each.stored_at for each in self._tombstones.values()), math.inf)
        self._sweep_at = now + min(oldest - limit, ttl)

    async def age_of(self, marker: Marker) -> float:
        """At most so many seconds, on NATS's clock."""
        _, nats = await self._stream_clock.read()
        since = nats.latest(self._clock.monotonic()) - (marker.stream_time or marker.time)
        return max(since.total_seconds(), 0)

    @property
    def _excess(self) -> int:
        return len(self._tombstones) - self._options.tombstone_limit

    def _due(self, limit: float) -> list[Tombstone]:
        """Takes a batch of those that are too many, or were stored before that time."""
        excess, oldest = self._excess, list(islice(self._tombstones.items(), _AT_ONCE))
        keys = [
            key for at, (key, each) in enumerate(oldest) if at < excess or each.stored_at < limit
        ]
        return [self._tombstones.pop(key) for key in keys]

    async def _note_tombstones(self, fates: Sequence[tuple[str, bool]]) -> None:
        """Given the key of each of the last messages, and whether its object is gone."""
        if self._nats is None:
            _, self._nats = await self._stream_clock.read()
        now = self._nats.latest(self._clock.monotonic()).timestamp()
        for sequence, (key, gone) in enumerate(fates, self._end - len(fates) + 1):
            self._tombstones.pop(key, None)
            if gone:
                self._tombstones[key] = Tombstone(sequence, now)

    async def _append(self, messages: Sequence[tuple[str, bytes]]) -> None:
        await self._writer.append(messages)
        self._end += len(messages)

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
        event = message and own_event(self._subjects, self._kind, subject, message.data)
        return event.object if event else None
