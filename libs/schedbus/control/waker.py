"""Runs a controller's triggers on one kind: from the stream to keys in the queue."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar

import msgspec
import structlog
from msgspec.structs import replace

from schedbus.bus.cursor import SERVICE_HEARTBEAT, Cursor, Segment
from schedbus.bus.reader import Entry
from schedbus.bus.streams import Stream
from schedbus.control.backlog import Backlog
from schedbus.control.first_pass import FirstPass
from schedbus.control.triggers import Change, Memo, Trigger
from schedbus.kinds import Kind
from schedbus.model.audit import Place
from schedbus.model.errors import UNREADABLE, NotReadyError, UnavailableError
from schedbus.model.events import Event
from schedbus.runtime import metrics
from schedbus.runtime.clock import SYSTEM_CLOCK, Clock
from schedbus.runtime.health import TaskHealth
from schedbus.runtime.tasks import run_all
from schedbus.store.layout import new_token
from schedbus.store.queue import Position, Queue
from schedbus.store.reader import Cache
from schedbus.store.verdicts import Verdicts

log = structlog.get_logger()

T = TypeVar("T")

_decode_envelope = msgspec.json.Decoder(Event[msgspec.Raw]).decode
_KEYS_AT_ONCE = 1000
# A batch costs several Redis calls whatever its size, so a busy stream is left to fill the next.
_LINGER_SECONDS = 0.025


@dataclass
class Waker:
    """Every start reads the whole stream and wakes every key, so no break can lose a wake-up.

    But an object that went unseen leaves no key to wake. Where that may have happened, all of the
    controller's triggers resync: one of them knows the key, if it still matters.
    """

    kind: Kind[Any]
    triggers: Sequence[Trigger[Any, Any]]
    stream: Stream
    cache: Cache
    queue: Queue
    remembered_keys: Callable[[], Awaitable[Iterable[str]]]
    resync_seconds: float
    check_seconds: float
    """How often to look for lost writes, and for a resync that another trigger has asked for."""
    clock: Clock = SYSTEM_CLOCK
    verdicts: Verdicts | None = None

    async def run(self, task_health: TaskHealth) -> None:
        self._task_health = task_health
        self._memos = [(trigger, Memo(trigger)) for trigger in self.triggers]
        self._waking = asyncio.Lock()
        self._first_pass = self.verdicts and FirstPass(self.verdicts, self.cache, self.kind)
        if self.verdicts:
            await self.verdicts.fall_silent(self.kind.name)
        cursor = await self._begin()
        await self._wake((), await self._patiently(self.remembered_keys))
        await run_all(self._follow(cursor), self._keep_checking())

    async def _begin(self) -> Cursor:
        """Wait until the cache follows the same stream as we will."""
        pause = 0.05
        while True:
            stored = await self.queue.position(self.kind.name)
            checkpoint, info = await self.cache.checkpoint(self.kind), await self.stream.info()
            if info and checkpoint and checkpoint.incarnation == info.identity.incarnation:
                break
            self._task_health.ok()
            await self.clock.sleep(pause := min(pause * 1.1, 1))
        await self.queue.register()
        cursor = Cursor(self.stream, info, clock=self.clock)
        self._epoch, self._cached, self._read = checkpoint.epoch, checkpoint.sequence, 0
        self._incarnation, self._stored = cursor.incarnation, stored
        end = Place(cursor.incarnation, cursor.end)
        self._backlog = Backlog.after(stored, end, checkpoint.floor)
        if stored and stored.epoch != self._epoch:
            await self.queue.ask_for_resync()  # A rebuild drops objects without a tombstone.
        self._resync_request = await self.queue.resync_request()
        return cursor

    async def _follow(self, cursor: Cursor) -> None:
        async with cursor.reading(SERVICE_HEARTBEAT) as segments:
            async for segment in segments:
                async with self._waking:
                    await self._take_in(segment)
                self._task_health.ok()
                if segment.entries:
                    await self.clock.sleep(_LINGER_SECONDS)

    async def _keep_checking(self) -> NoReturn:
        resync_at = self.clock.monotonic() + self.resync_seconds
        while True:
            await self.clock.sleep(min(self.check_seconds, self.resync_seconds))
            async with self._waking:
                await self._wake((), ())  # The write is refused if Redis has lost any before it.
                if await self._resync_was_asked() or self.clock.monotonic() >= resync_at:
                    await self._resync()
                    resync_at = self.clock.monotonic() + self.resync_seconds

    async def _take_in(self, segment: Segment) -> None:
        entries, marker, sequence = segment
        old = self._changes(entry for entry in entries if entry.sequence <= self._backlog.old)
        new = self._changes(entry for entry in entries if entry.sequence > self._backlog.old)
        if any(old + new) or marker:
            await self._await_cache(sequence, len(entries))
            self._read = sequence
            if self._backlog.read_to(sequence, marker.turn if marker else None):
                await self.queue.ask_for_resync()
            await self._wake(await self._keys(new), await self._keys(old))

    async def _resync_was_asked(self) -> bool:
        before, self._resync_request = self._resync_request, await self.queue.resync_request()
        return before != self._resync_request

    async def _resync(self) -> None:
        keys = await self._keys([memo.everything() for _, memo in self._memos])
        await self._wake((), [*keys, *await self._patiently(self.remembered_keys)])

    def _changes(self, entries: Iterable[Entry]) -> list[list[Change[Any]]]:
        """For each trigger."""
        found: list[list[Change[Any]]] = [[] for _ in self._memos]
        for entry in entries:
            if (event := self._decode(entry)) is None:
                continue
            for changes, (_, memo) in zip(found, self._memos, strict=True):
                try:
                    changes += memo.see(event)
                except Exception:  # The controller's code, on one object.
                    log.exception("a trigger failed", kind=self.kind.name, key=event.key)
        return found

    def _decode(self, entry: Entry) -> Event[Any] | None:
        """None for garbage, old tombstones, and objects outside our views."""
        try:
            envelope = _decode_envelope(entry.data)
            if envelope.gone and self._backlog.skips(entry.sequence):
                return None
            if any(memo.concerns(envelope) for _, memo in self._memos):
                if envelope.type in ("updated", "filtered"):
                    self._backlog.note_update(entry.sequence)
                return self.kind.decode_event(entry.data)
        except UNREADABLE:
            pass
        return None

    async def _keys(self, found: Sequence[Sequence[Change[Any]]]) -> list[str]:
        keys: list[str] = []
        for (trigger, _), changes in zip(self._memos, found, strict=True):
            if changes:
                keys += await self._keys_of(trigger, changes)
        return keys

    async def _keys_of(
        self, trigger: Trigger[Any, Any], changes: Sequence[Change[Any]]
    ) -> list[str]:
        try:
            return list(await self._patiently(lambda: trigger.keys(changes, self.cache)))
        except UnavailableError:
            raise
        except Exception:  # The controller's code. Find the object, and spare the others.
            if len(changes) > 1:
                return [key for each in changes for key in await self._keys_of(trigger, [each])]
            log.exception("a trigger failed", kind=self.kind.name, key=changes[0].key)
            return []

    async def _patiently(self, read_cache: Callable[[], Awaitable[T]]) -> T:
        while True:
            try:
                return await read_cache()
            except NotReadyError:
                self._task_health.beat()
                await self.clock.sleep(0.2)

    async def _await_cache(self, sequence: int, events: int) -> None:
        """A reconcile must never see state older than the event that woke it."""
        pause = min(0.001 * max(events, 1), _LINGER_SECONDS)  # The cache has just got them too.
        while self._cached < sequence:
            checkpoint = await self.cache.checkpoint(self.kind)
            if checkpoint is None or checkpoint.epoch != self._epoch:
                raise UnavailableError(f"the cache is rebuilding {self.kind.name}")
            self._cached = checkpoint.sequence
            if self._cached < sequence:
                self._task_health.beat()
                await self.clock.sleep(pause)
                pause = min(pause * 2, 0.1)

    async def _wake(self, fresh: Iterable[str], resync: Iterable[str]) -> None:
        """The position moves with the last of the keys, or a successor would skip the rest."""
        urgent, later = list(dict.fromkeys(fresh)), list(dict.fromkeys(resync))
        metrics.queue_adds.labels(*[self.queue.controller] * 2).inc(len(urgent) + len(later))
        if self._first_pass:
            await self._first_pass.wakes(urgent + later, self._read)
        reached = Position(
            token="",
            incarnation=self._incarnation,
            sequence=self._backlog.handled,
            epoch=self._epoch,
            turn=self._backlog.turn,
        )
        firsts = range(0, max(len(urgent), len(later), 1), _KEYS_AT_ONCE)
        for first in firsts:
            part = slice(first, first + _KEYS_AT_ONCE)
            position = reached if first == firsts[-1] else self._stored or reached
            step = (self._stored, replace(position, token=new_token()))
            cache = (self._epoch, self._read)
            await self.queue.advance(self.kind.name, step, cache, urgent[part], later[part])
            self._stored = step[1]
