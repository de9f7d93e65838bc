"""The one way to take up a state stream: where to go on from, and what its markers prove."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from schedbus.bus.pulls import SECOND
from schedbus.bus.reader import Entry, Reader, read
from schedbus.bus.stream_clock import StreamClock
from schedbus.bus.streams import Stream, StreamInfo
from schedbus.model.audit import Audit, Place, Verdict, discontinuity
from schedbus.model.errors import UNREADABLE, UnavailableError
from schedbus.model.events import Marker
from schedbus.model.freshness import Confirmation, confirmation_of, skew_of
from schedbus.model.tally import Tally
from schedbus.runtime.clock import SYSTEM_CLOCK, Clock

SERVICE_HEARTBEAT = 5.0
"""For a process that reads many streams, whose idle cost is mostly their heartbeats."""

_decode_marker = msgspec.json.Decoder(Marker).decode


class Segment(NamedTuple):
    """Messages in order, up to a marker at most. One with neither shows that none is left."""

    entries: Sequence[Entry]
    """Events, and whatever else is no readable marker."""
    marker: Marker | None
    sequence: int
    """How far the stream has been read with this."""


class Finding(NamedTuple):
    verdict: Verdict
    confirmation: Confirmation | None = None
    skew: float = 0.0
    """Seconds by which the watcher's clock is ahead of NATS's."""


class Cursor:
    """One unbroken run of reading: from `place` if it is still valid, else from the start."""

    def __init__(
        self,
        stream: Stream,
        info: StreamInfo,
        place: Place | None = None,
        clock: Clock = SYSTEM_CLOCK,
    ) -> None:
        """Take `info` after `place`, or a late write could look like a stream that went back."""
        self.incarnation = info.identity.incarnation
        self.end = info.state.last_seq
        """Where the stream ended when this run began."""
        self.discontinuity = discontinuity(place, self.incarnation, self.end) if place else None
        """Why all that was read up to `place` has to be forgotten."""
        self.sequence = place.sequence if place and not self.discontinuity else 0
        self._stream = stream
        self._clock = clock
        self._stream_clock = StreamClock(stream, clock)
        self._audit = Audit(self.sequence)
        self._marker_stored_at = 0
        self._replicated = info.config.get("num_replicas", 1) > 1
        self._end_when_idle = 0

    @property
    def place(self) -> Place:
        return Place(self.incarnation, self.sequence)

    @asynccontextmanager
    async def reading(self, heartbeat: float = 1.0) -> AsyncIterator[AsyncIterator[Segment]]:
        """A marker at `place` comes again, since a quiet kind's next one may be a while."""
        after = max(self.sequence - 1, 0)
        async with read(self._stream, after, heartbeat=heartbeat, clock=self._clock) as reader:
            yield _Segments(self, reader)

    async def audit(self, marker: Marker, tally: Tally, patience: float) -> Finding:
        """Judge the reader's tally against the marker that has just come, and date that marker."""
        info, nats = await self._stream_clock.read()
        if info.identity.incarnation != self.incarnation:
            raise UnavailableError(f"NATS: {self._stream.name} was replaced while it was read")
        now, monotonic = self._clock.now(), self._clock.monotonic()
        verdict = self._audit.judge(
            tally.matches(marker), monotonic, patience, end=info.state.last_seq
        )
        if verdict != "confirmed":
            return Finding(verdict)
        stored_at = datetime.fromtimestamp(self._marker_stored_at / SECOND, UTC)
        confirmation = confirmation_of(marker, stored_at, nats, now, monotonic)
        return Finding(verdict, confirmation, skew_of(marker, stored_at))

    async def check_idle(self) -> None:
        """A consumer reads the copy on its own server, which can stay behind after a crash.

        It then says that nothing is left. A new consumer is likely to be placed elsewhere.
        """
        if self.sequence < self._end_when_idle:
            raise UnavailableError(f"NATS: reading {self._stream.name}: this copy of it is behind")
        if self._replicated:
            self._end_when_idle = (await self._stream.existing()).state.last_seq

    def split(self, batch: Sequence[Entry]) -> Iterator[Segment]:
        """The cursor moves as each segment is taken."""
        entries, marker = [], None
        for entry in batch:
            marker = self._marker_in(entry)
            if entry.sequence > self.sequence:
                self.sequence = entry.sequence
                self._audit.read(entry.sequence)
                if not marker:
                    entries.append(entry)
            if marker:
                self._marker_stored_at = entry.stored_at
                yield Segment(entries, marker, self.sequence)
                entries = []
        if entries or not batch:
            yield Segment(entries, None, self.sequence)

    def _marker_in(self, entry: Entry) -> Marker | None:
        if entry.subject == self._stream.marker_subject:
            with suppress(*UNREADABLE):
                return _decode_marker(entry.data)
        return None


class _Segments:
    """No async generator, which a reader that leaves early would have to close."""

    def __init__(self, cursor: Cursor, reader: Reader) -> None:
        self._cursor = cursor
        self._reader = reader
        self._rest: Iterator[Segment] = iter(())

    def __aiter__(self) -> "_Segments":
        return self

    async def __anext__(self) -> Segment:
        while (segment := next(self._rest, None)) is None:
            if not (batch := await anext(self._reader)):
                await self._cursor.check_idle()
            self._rest = self._cursor.split(batch)
        return segment
