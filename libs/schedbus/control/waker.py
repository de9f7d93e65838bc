"""Runs a controller's triggers on one kind: from the stream to keys in the queue."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar

import msgspec
import structlog

from schedbus.bus.reader import Entry, read
from schedbus.bus.streams import Stream
from schedbus.control.triggers import Change, Memo, Trigger
from schedbus.kinds import Kind
from schedbus.model.errors import UNREADABLE, NotReadyError, UnavailableError
from schedbus.model.events import Event, Marker
from schedbus.runtime import metrics
from schedbus.runtime.health import TaskHealth
from schedbus.store.layout import new_token
from schedbus.store.queue import Position, Queue
from schedbus.store.reader import Cache

log = structlog.get_logger()

T = TypeVar("T")

_decode_envelope = msgspec.json.Decoder(Event[msgspec.Raw]).decode
_decode_marker = msgspec.json.Decoder(Marker).decode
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

    async def run(self, task_health: TaskHealth) -> NoReturn:
        self._task_health = task_health
        self._memos = [(trigger, Memo(trigger)) for trigger in self.triggers]
        await self._begin()
        await self._wake((), await self._patiently(self.remembered_keys))
        resync_at = time.monotonic() + self.resync_seconds
        async with read(self.stream) as reader:
            while True:
                batch = await anext(reader)
                await self._take_in(batch)
                task_health.ok()
                asked = self._has_marker(batch) and await self._resync_was_asked()
                if asked or time.monotonic() > resync_at:
                    await self._resync()
                    resync_at = time.monotonic() + self.resync_seconds
                await asyncio.sleep(_LINGER_SECONDS)

    async def _begin(self) -> None:
        """Wait until the cache follows the same stream as we will."""
        while True:
            info, checkpoint = await self.stream.info(), await self.cache.checkpoint(self.kind)
            if info and checkpoint and checkpoint.incarnation == info.identity.incarnation:
                break
            self._task_health.ok()
            await asyncio.sleep(0.2)
        await self.queue.register()
        self._epoch, self._cached, self._read = checkpoint.epoch, checkpoint.sequence, 0
        self._incarnation = checkpoint.incarnation
        self._position = await self.queue.position(self.kind.name)
        self._old = info.state.last_seq
        """Events up to here are no news: their keys get low priority."""
        if self._position and self._position.incarnation == self._incarnation:
            self._old = min(self._old, self._position.sequence)
        if self._position and self._position.epoch != self._epoch:
            await self.queue.ask_for_resync()  # A rebuild drops objects without a tombstone.
        self._resync_request = await self.queue.resync_request()
        self._handled = self._old if self._position else checkpoint.floor
        """No reconcile can have acted on an object that was deleted by then."""
        self._skipped = False
        self._turn = self._position.turn if self._position else ""

    async def _take_in(self, batch: Sequence[Entry]) -> None:
        old = self._changes(entry for entry in batch if entry.sequence <= self._old)
        new = self._changes(entry for entry in batch if entry.sequence > self._old)
        # A write at each marker is how an idle trigger finds out that Redis has lost writes.
        if any(old + new) or self._has_marker(batch):
            await self._await_cache(batch[-1].sequence)
            if self._may_have_missed(batch):
                await self.queue.ask_for_resync()
            fresh, resync = await self._keys(new), await self._keys(old)
            await self._wake(fresh, resync, read=batch[-1].sequence)

    def _may_have_missed(self, batch: Sequence[Entry]) -> bool:
        """Whether we skipped a recent tombstone, or the watcher had a break."""
        missed = self._skipped and batch[-1].sequence >= self._old
        self._skipped &= not missed
        for entry in batch:
            if entry.subject == self.stream.marker_subject:
                with suppress(*UNREADABLE):
                    before, self._turn = self._turn, _decode_marker(entry.data).turn
                    missed |= before not in ("", self._turn)
        return missed

    def _has_marker(self, batch: Sequence[Entry]) -> bool:
        return any(entry.subject == self.stream.marker_subject for entry in batch)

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
        """None for markers, garbage, old tombstones, and objects outside our views."""
        try:
            envelope = _decode_envelope(entry.data)
            if envelope.gone and entry.sequence <= self._old:
                self._skipped |= entry.sequence > self._handled
                return None
            if any(memo.concerns(envelope) for _, memo in self._memos):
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
                await asyncio.sleep(0.2)

    async def _await_cache(self, sequence: int) -> None:
        """A reconcile must never see state older than the event that woke it."""
        pause = 0.001
        while self._cached < sequence:
            checkpoint = await self.cache.checkpoint(self.kind)
            if checkpoint is None or checkpoint.epoch != self._epoch:
                raise UnavailableError(f"the cache is rebuilding {self.kind.name}")
            self._cached = checkpoint.sequence
            if self._cached < sequence:
                self._task_health.beat()
                await asyncio.sleep(pause)
                pause = min(pause * 2, 0.1)

    async def _wake(self, fresh: Iterable[str], resync: Iterable[str], read: int = 0) -> None:
        urgent, later = list(dict.fromkeys(fresh)), list(dict.fromkeys(resync))
        metrics.queue_adds.labels(*[self.queue.controller] * 2).inc(len(urgent) + len(later))
        self._read = max(self._read, read)
        for first in range(0, max(len(urgent), len(later), 1), _KEYS_AT_ONCE):
            part = slice(first, first + _KEYS_AT_ONCE)
            position = Position(
                token=new_token(),
                incarnation=self._incarnation,
                sequence=max(self._old, self._read),
                epoch=self._epoch,
                turn=self._turn,
            )
            step, cache = (self._position, position), (self._epoch, self._read)
            await self.queue.advance(self.kind.name, step, cache, urgent[part], later[part])
            self._position = position
