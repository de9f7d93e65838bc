"""Applies one kind's stream to Redis, in order."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

import structlog
from msgspec.structs import replace

from schedbus.bus.cursor import SERVICE_HEARTBEAT, Cursor, Finding, Segment
from schedbus.bus.reader import Entry
from schedbus.bus.streams import Stream
from schedbus.model.audit import Place
from schedbus.model.errors import UNREADABLE, InputError, UnavailableError
from schedbus.model.events import Marker
from schedbus.model.freshness import SKEW_TOLERANCE
from schedbus.model.tally import Tally
from schedbus.runtime import metrics
from schedbus.runtime.backoff import Backoff
from schedbus.runtime.clock import SYSTEM_CLOCK, Clock
from schedbus.runtime.health import TaskHealth
from schedbus.runtime.patrol import Patrol
from schedbus.runtime.tasks import run_all
from schedbus.store.connection import Store
from schedbus.store.layout import Checkpoint, new_token
from schedbus.store.writer import KindWriter, NotAbsentError, RawRecord, Update
from schedbus_cache.fold import News, fold, nodes_of, read_event
from schedbus_cache.recall import Recall, Stored

log = structlog.get_logger()

_DISAGREE = "the markers disagree with the cache"


@dataclass
class Applier:
    stream: Stream
    store: Store
    stale_after: float
    patrol: Patrol[dict[str, str]]
    """Of each kind's stored token."""
    clock: Clock = SYSTEM_CLOCK

    def __post_init__(self) -> None:
        self._writer = KindWriter(self.store, self.stream.kind)
        self._labels = (self.stream.bus.cluster, self.stream.kind)
        self._writing = asyncio.Lock()
        self._rebuilds = Backoff(0.25, min(self.stale_after / 2, 30), self.clock)

    async def run(self, task_health: TaskHealth) -> None:
        """Resume from the stored checkpoint. Ends when the kind has to be read afresh."""
        await self.store.check_eviction()
        await self._rebuilds.wait()
        cursor = await self._begin(task_health)
        await run_all(self._follow(cursor, task_health), self._guard())
        await self._start_over(task_health)

    async def _begin(self, task_health: TaskHealth) -> Cursor:
        pause = 0.02
        while await self.stream.info() is None:
            task_health.ok()  # The watcher has not made it yet.
            await self.clock.sleep(pause := min(pause * 1.2, 1))
        stored = await self._writer.checkpoint()
        cursor = await self._cursor(Place(stored.incarnation, stored.sequence) if stored else None)
        if stored is None or cursor.discontinuity:
            await self._clear(stored, cursor, cursor.discontinuity or "Redis holds no checkpoint")
        else:
            self._checkpoint, self._recall = stored, Recall(from_empty=False)
        return cursor

    async def _cursor(self, place: Place | None = None) -> Cursor:
        if (info := await self.stream.info()) is None:
            raise UnavailableError(f"NATS: {self.stream.name} is gone")
        return Cursor(self.stream, info, place, self.clock)

    async def _follow(self, cursor: Cursor, task_health: TaskHealth) -> None:
        """Returns when the markers have shown the cache to be wrong."""
        async with cursor.reading(SERVICE_HEARTBEAT) as segments:
            async for segment in segments:
                if segment.entries or segment.marker:
                    async with self._writing:
                        if not await self._apply(cursor, segment):
                            return
                task_health.ok()

    async def _guard(self) -> NoReturn:
        """A busy kind's next write finds out that Redis has lost writes. A quiet one needs this."""
        while True:
            await self.patrol.until(
                lambda tokens: tokens.get(self.stream.kind) != self._checkpoint.token
            )
            async with self._writing:
                await self._writer.read(self._checkpoint, (), ())

    async def _start_over(self, task_health: TaskHealth) -> None:
        if self._checkpoint.state == "syncing":
            # Even a fresh read does not add up, so the stream is at fault.
            task_health.report(UnavailableError(f"{_DISAGREE}, even after a rebuild"))
            bus = self.stream.bus
            await bus.publish_all([(bus.subjects.control(f"relist.{self.stream.kind}"), b"")])
        # At once, so that queries are refused while the next read waits its turn.
        await self._clear(self._checkpoint, await self._cursor(), _DISAGREE)

    async def _clear(self, stored: Checkpoint | None, cursor: Cursor, reason: str) -> None:
        log.info("rebuilding", kind=self.stream.kind, reason=reason)
        token = new_token()
        self._checkpoint = Checkpoint(
            token=token,
            epoch=token,
            version=token,
            incarnation=cursor.incarnation,
            floor=cursor.end,
            lined_up=True,
        )
        await self._writer.write(stored, self._checkpoint, Update())
        self._recall = Recall(from_empty=True)
        self._rebuilds.record()
        metrics.rebuilds.labels(*self._labels).inc()

    async def _apply(self, cursor: Cursor, segment: Segment) -> bool:
        """False if its marker proves the cache wrong."""
        batch = list(self._decode(segment.entries))
        news = {each.key: each.record for each in batch}
        is_syncing = self._checkpoint.state == "syncing"
        likely_new = news.keys() if is_syncing else {each.key for each in batch if each.is_first}
        # A marker can be judged but once, so a batch that has one takes no chance.
        if not segment.marker and (stored := self._recall.stored(news, likely_new)):
            with suppress(NotAbsentError):
                return await self._write(cursor, segment, news, stored)
        stored = await self._read(news, {each.node for each in batch} - {""})
        return await self._write(cursor, segment, news, stored)

    async def _write(
        self, cursor: Cursor, segment: Segment, news: Mapping[str, RawRecord | None], stored: Stored
    ) -> bool:
        old = self._checkpoint
        tally = Tally(old.count, int(old.hash, 16))
        update = fold(news, stored.records, stored.totals, tally)
        token = new_token()
        new = replace(
            old,
            token=token,
            version=token if update.records else old.version,
            sequence=segment.sequence,
            count=tally.count,
            hash=tally.hash,
        )
        finding = Finding("unsure")
        if marker := segment.marker:
            finding = await cursor.audit(marker, tally, patience=self.stale_after / 2)
            if finding.verdict == "confirmed" and new.sequence >= new.floor:
                await self._confirm(new, marker, finding)
        await self._writer.write(old, new, update, stored.presumed_absent)
        self._checkpoint = new
        self._recall.written(update)
        metrics.events_applied.labels(*self._labels).inc(len(news))
        return finding.verdict != "wrong"

    async def _confirm(self, new: Checkpoint, marker: Marker, finding: Finding) -> None:
        new.state, new.stubs, new.audited = marker.state, marker.stubs, new.version
        new.cluster_uid, new.informer_mode = marker.cluster_uid, marker.informer_mode
        if abs(finding.skew) > SKEW_TOLERANCE >= abs(new.clock_skew):
            log.warning("clock skew", kind=self.stream.kind, watcher_ahead_by=round(finding.skew))
        new.clock_skew = round(finding.skew, 1)
        if confirmed := finding.confirmation:
            new.confirmed_at = confirmed.time
            new.confirmed_in_redis = (await self.store.clock()).earliest(confirmed.monotonic)

    def _decode(self, entries: Sequence[Entry]) -> Iterator[News]:
        for entry in entries:
            try:
                yield read_event(self.stream.kind, entry.data)
            except (*UNREADABLE, InputError):
                # It broke the watcher's chain, so the watcher is about to put things right.
                log.warning("skipping a message that is not a v1 event", subject=entry.subject)
                metrics.events_unreadable.labels(*self._labels).inc()

    async def _read(self, news: Mapping[str, RawRecord | None], nodes: set[str]) -> Stored:
        if not news:
            return Stored({}, {})
        stored, totals = await self._writer.read(self._checkpoint, news, nodes)
        if others := nodes_of(stored.values()) - totals.keys():
            totals |= (await self._writer.read(self._checkpoint, (), others))[1]
        return Stored(stored, totals)
