"""One reader's copy of a kind, which turns a stream with gaps into true changes. No I/O."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import Generic, TypeVar

import msgspec

from schedbus.kinds import Kind
from schedbus.model.audit import Audit
from schedbus.model.errors import UNREADABLE
from schedbus.model.events import Event, Marker
from schedbus.model.meta import Object, ObjectMeta
from schedbus.model.notices import Added, Deleted, Notice, Reset, Stale, Synced, Updated
from schedbus.model.tally import Tally, digest

T = TypeVar("T", bound=Object)

_decode_event = msgspec.json.Decoder(Event[msgspec.Raw]).decode
_decode_marker = msgspec.json.Decoder(Marker).decode
_UNSERVED = {
    "absent": "the API server has no such resource",
    "forbidden": "the watcher may not list it",
}


class Mirror(Generic[T]):
    """It hands nothing over until a marker confirms it, so the first objects are current ones."""

    def __init__(
        self,
        kind: Kind[T],
        stale_after: float,
        view: str | None = None,
        where: Callable[[T], object] | None = None,
    ) -> None:
        self.sequence = 0
        self._kind = kind
        self._view = view
        self._where = where
        self._patience = timedelta(seconds=stale_after)
        self._incarnation = ""
        self._tally = Tally()
        self._digests: dict[str, int] = {}
        self._wanted: dict[str, Added[T]] = {}
        self._handed_over = False
        self._told: Synced | Stale | None = None

    def resume(self, incarnation: str, end: int, now: datetime) -> Iterator[Notice[T]]:
        """Begin an unbroken run of reading, after `sequence`, of a stream that ends at `end`."""
        if incarnation != self._incarnation:
            yield from self._reset("the stream is a new one")
        elif end < self.sequence:
            yield from self._reset("the stream went back")
        self._incarnation, self._floor = incarnation, end
        self._audit = Audit(self.sequence, patience=self._patience.total_seconds() / 2)
        self._confirmed_at = now

    def event(self, sequence: int, data: bytes) -> Iterator[Notice[T]]:
        self._advance(sequence)
        try:
            event = _decode_event(data)
        except UNREADABLE:
            return  # It broke the watcher's chain, so the watcher is about to put things right.
        key = event.key
        if (known := self._digests.pop(key, None)) is not None:
            self._tally.remove(known)
        before, after = self._wanted.pop(key, None), None
        if not event.gone:
            self._digests[key] = digest(key, event.uid, event.resource_version)
            self._tally.add(self._digests[key])
            if after := self._if_wanted(event):
                self._wanted[key] = after
        if self._handed_over:
            yield from _difference(before, after)

    def marker(self, sequence: int, data: bytes, now: datetime) -> Iterator[Notice[T]]:
        """If the copy proves wrong, `sequence` goes back to 0 and the caller has to resume."""
        self._advance(sequence)
        try:
            marker = _decode_marker(data)
        except UNREADABLE:
            return
        verdict = self._audit.judge(self._tally.matches(marker), now.timestamp())
        if verdict == "wrong":
            if not self._handed_over:
                yield from self.doubt(f"{self._kind.name} does not add up to the watcher's count")
            yield from self._reset("changes were lost before they could be read")
        elif verdict == "confirmed" and sequence >= self._floor:
            yield from self._confirm(marker, now)

    def tick(self, now: datetime) -> Iterator[Notice[T]]:
        if now - self._confirmed_at > self._patience:
            since = f"{self._confirmed_at:%FT%TZ}"
            yield from self.doubt(f"{self._kind.name} is stale: not confirmed since {since}")

    def doubt(self, reason: str) -> Iterator[Notice[T]]:
        if self._told != Stale(reason):
            self._told = Stale(reason)
            yield self._told

    def _confirm(self, marker: Marker, now: datetime) -> Iterator[Notice[T]]:
        self._confirmed_at = marker.confirmed_at or self._confirmed_at
        if cause := _UNSERVED.get(marker.state):
            yield from self.doubt(f"{self._kind.name} is {marker.state}: {cause}")
        elif marker.confirmed_at and now - marker.confirmed_at <= self._patience:
            if not self._handed_over:
                self._handed_over = True
                yield from (self._wanted[key] for key in sorted(self._wanted))
            if not isinstance(self._told, Synced):
                self._told = Synced()
                yield self._told

    def _advance(self, sequence: int) -> None:
        self._audit.read(sequence)
        self.sequence = sequence

    def _reset(self, reason: str) -> Iterator[Notice[T]]:
        self.sequence, self._tally, self._digests, self._wanted = 0, Tally(), {}, {}
        if self._handed_over:
            self._handed_over, self._told = False, None
            yield Reset(reason)

    def _if_wanted(self, event: Event[msgspec.Raw]) -> Added[T] | None:
        if self._view is not None and self._view not in event.views:
            return None
        try:
            obj, stub = self._kind.decode(event.object), event.stub
        except UNREADABLE:  # The watcher has another idea of this kind's fields.
            meta = ObjectMeta(event.name, event.namespace, event.uid, event.resource_version)
            obj, stub = self._kind.stub(Object(meta)), "unreadable"
        return Added(obj, stub) if self._where is None or self._where(obj) else None


def _difference(before: Added[T] | None, after: Added[T] | None) -> Iterator[Notice[T]]:
    if before and after and before.object.metadata.uid == after.object.metadata.uid:
        if before != after:
            yield Updated(after.object, before.object, after.stub)
        return
    if before:
        yield Deleted(before.object)
    if after:
        yield after
