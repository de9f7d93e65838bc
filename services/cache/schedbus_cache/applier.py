"""Applies one kind's stream to Redis, in order."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import msgspec
import structlog
from msgspec.structs import replace

from schedbus.bus.reader import Entry, read
from schedbus.bus.streams import Stream, StreamInfo
from schedbus.model.audit import Audit, Verdict
from schedbus.model.errors import UNREADABLE, InputError, UnavailableError
from schedbus.model.events import Marker
from schedbus.model.tally import Tally
from schedbus.runtime import metrics
from schedbus.runtime.health import TaskHealth
from schedbus.store.connection import Store
from schedbus.store.layout import Checkpoint, new_token
from schedbus.store.writer import KindWriter, RawRecord, Update
from schedbus_cache.fold import fold, nodes_of, read_event

log = structlog.get_logger()

_decode_marker = msgspec.json.Decoder(Marker).decode


@dataclass
class Applier:
    stream: Stream
    store: Store
    stale_after: float

    def __post_init__(self) -> None:
        self._writer = KindWriter(self.store, self.stream.kind)
        self._labels = (self.stream.bus.cluster, self.stream.kind)

    async def run(self, task_health: TaskHealth) -> None:
        """Resume from the stored checkpoint. Returns when the kind has to be read afresh."""
        await self._check_eviction()
        await self._begin(task_health)
        self._audit = Audit(self._checkpoint.sequence, patience=self.stale_after / 2)
        async with read(self.stream, self._checkpoint.sequence) as reader:
            async for batch in reader:
                for run in self._up_to_markers(batch):
                    if await self._apply(run) == "wrong":
                        await self._start_over()
                        return
                if time.monotonic() > self._check_again_at:
                    await self._check_eviction()
                task_health.ok()

    async def _check_eviction(self) -> None:
        """Again and again, since the policy can be changed on a running Redis."""
        await self.store.check_eviction()
        self._check_again_at = time.monotonic() + self.stale_after / 2

    async def _begin(self, task_health: TaskHealth) -> None:
        pause = 0.02
        while await self.stream.info() is None:
            task_health.ok()  # The watcher has not made it yet.
            await asyncio.sleep(pause := min(pause * 1.2, 1))
        # In this order, or the last holder's final write could look like a stream that went back.
        stored, info = await self._writer.checkpoint(), await self.stream.info()
        if info is None:
            raise UnavailableError(f"NATS: {self.stream.name} is gone")
        if stored is None:
            await self._clear(None, info, "Redis holds no checkpoint")
        elif stored.incarnation != info.identity.incarnation:
            await self._clear(stored, info, "the stream is a new one")
        elif stored.sequence > info.state.last_seq:
            await self._clear(stored, info, "the stream went back")
        else:
            self._checkpoint = stored

    async def _start_over(self) -> None:
        if self._checkpoint.state == "syncing":
            # Even a fresh read does not add up, so the stream is at fault.
            bus = self.stream.bus
            await bus.publish_all([(bus.subjects.control(f"relist.{self.stream.kind}"), b"")])
        if info := await self.stream.info():
            await self._clear(self._checkpoint, info, "the markers disagree with the cache")

    async def _clear(self, stored: Checkpoint | None, info: StreamInfo, reason: str) -> None:
        log.info("rebuilding", kind=self.stream.kind, reason=reason)
        token = new_token()
        self._checkpoint = Checkpoint(
            token=token,
            epoch=token,
            version=token,
            incarnation=info.identity.incarnation,
            floor=info.state.last_seq,
        )
        await self._writer.write(stored, self._checkpoint, Update())
        metrics.rebuilds.labels(*self._labels).inc()

    def _up_to_markers(self, batch: Sequence[Entry]) -> Iterator[Sequence[Entry]]:
        first = 0
        for at, entry in enumerate(batch, 1):
            if entry.subject == self.stream.marker_subject or at == len(batch):
                yield batch[first:at]
                first = at

    async def _apply(self, entries: Sequence[Entry]) -> Verdict:
        old = self._checkpoint
        news, marker = self._decode(entries)
        tally = Tally(old.count, int(old.hash, 16))
        update = await self._fold(news, tally) if news else Update()
        token = new_token()
        new = replace(
            old,
            token=token,
            version=token if update.records else old.version,
            sequence=entries[-1].sequence,
            count=tally.count,
            hash=tally.hash,
        )
        verdict: Verdict = "unsure"
        if marker:
            verdict = self._audit.judge(tally.matches(marker), time.monotonic())
            if verdict == "confirmed" and new.sequence >= new.floor:
                new.state, new.confirmed_at = marker.state, marker.confirmed_at
                new.cluster_uid, new.informer_mode = marker.cluster_uid, marker.informer_mode
                new.stubs = marker.stubs
        await self._writer.write(old, new, update)
        self._checkpoint = new
        metrics.events_applied.labels(*self._labels).inc(len(news))
        return verdict

    def _decode(
        self, entries: Sequence[Entry]
    ) -> tuple[dict[str, RawRecord | None], Marker | None]:
        news, marker = {}, None
        for sequence, subject, data, _ in entries:
            self._audit.read(sequence)
            try:
                if subject == self.stream.marker_subject:
                    marker = _decode_marker(data)
                else:
                    key, record = read_event(self.stream.kind, data)
                    news[key] = record
            except (*UNREADABLE, InputError):
                # It broke the watcher's chain, so the watcher is about to put things right.
                log.warning("skipping a message that is not a v1 event", subject=subject)
                metrics.events_unreadable.labels(*self._labels).inc()
        return news, marker

    async def _fold(self, news: dict[str, RawRecord | None], tally: Tally) -> Update:
        stored, totals = await self._writer.read(self._checkpoint, news, nodes_of(news.values()))
        if others := nodes_of(stored.values()) - totals.keys():
            totals |= (await self._writer.read(self._checkpoint, (), others))[1]
        return fold(news, stored, totals, tally)
