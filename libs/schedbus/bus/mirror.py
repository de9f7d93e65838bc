"""One reader's copy of a kind, which turns a stream with gaps into true changes. No I/O."""

from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

import msgspec

from schedbus.kinds import Kind
from schedbus.model.errors import UNREADABLE
from schedbus.model.events import Event
from schedbus.model.freshness import Confirmation
from schedbus.model.meta import Object, ObjectMeta
from schedbus.model.notices import Added, Deleted, Notice, Reset, Stale, Synced, Updated
from schedbus.model.tally import Tally, digest
from schedbus.runtime.clock import SYSTEM_CLOCK, Clock

T = TypeVar("T", bound=Object)

_decode_event = msgspec.json.Decoder(Event[msgspec.Raw]).decode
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
        clock: Clock = SYSTEM_CLOCK,
    ) -> None:
        self.tally = Tally()
        self._kind = kind
        self._view = view
        self._where = where
        self._stale_after = stale_after
        self._clock = clock
        self._digests: dict[str, int] = {}
        self._wanted: dict[str, Added[T]] = {}
        self._handed_over = False
        self._told: Synced | Stale | None = None
        self._confirmed = Confirmation(clock.monotonic(), clock.now())
        """Until the first, this gives the reader that long to catch up."""

    def event(self, data: bytes) -> Iterator[Notice[T]]:
        try:
            event = _decode_event(data)
        except UNREADABLE:
            return  # It broke the watcher's chain, so the watcher is about to put things right.
        key = event.key
        if (known := self._digests.pop(key, None)) is not None:
            self.tally.remove(known)
        before, after = self._wanted.pop(key, None), None
        if not event.gone:
            self._digests[key] = digest(key, event.uid, event.resource_version)
            self.tally.add(self._digests[key])
            if after := self._if_wanted(event):
                self._wanted[key] = after
        if self._handed_over:
            yield from _difference(before, after)

    def confirm(self, state: str, confirmation: Confirmation | None) -> Iterator[Notice[T]]:
        """A marker in this state has added up to our tally."""
        self._confirmed = confirmation or self._confirmed
        if cause := _UNSERVED.get(state):
            yield from self.doubt(f"{self._kind.name} is {state}: {cause}")
        elif confirmation and self._is_fresh():
            if not self._handed_over:
                self._handed_over = True
                yield from (self._wanted[key] for key in sorted(self._wanted))
            if not isinstance(self._told, Synced):
                self._told = Synced()
                yield self._told

    def refute(self) -> Iterator[Notice[T]]:
        """The markers have shown this copy to be wrong, so the stream has to be read afresh."""
        if not self._handed_over:
            yield from self.doubt(f"{self._kind.name} does not add up to the watcher's count")
        yield from self.reset("changes were lost before they could be read")

    def reset(self, reason: str) -> Iterator[Notice[T]]:
        self.tally, self._digests, self._wanted = Tally(), {}, {}
        if self._handed_over:
            self._handed_over, self._told = False, None
            yield Reset(reason)

    def tick(self) -> Iterator[Notice[T]]:
        if not self._is_fresh():
            since = f"{self._confirmed.time:%FT%TZ}"
            yield from self.doubt(f"{self._kind.name} is stale: not confirmed since {since}")

    def doubt(self, reason: str) -> Iterator[Notice[T]]:
        if self._told != Stale(reason):
            self._told = Stale(reason)
            yield self._told

    def _is_fresh(self) -> bool:
        return self._clock.monotonic() - self._confirmed.monotonic <= self._stale_after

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
