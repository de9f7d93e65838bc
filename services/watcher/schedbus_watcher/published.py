"""What one kind's stream holds, and so which events a change calls for. No I/O."""

from collections.abc import Iterable
from datetime import datetime
from typing import Generic, NamedTuple, TypeVar

import msgspec

from schedbus.kinds import Filters, Kind
from schedbus.kinds.sighting import Sighting, content_of, sight, stand_ins
from schedbus.model.events import Event, EventType
from schedbus.model.meta import Object, ObjectMeta, split_key
from schedbus.model.tally import Tally, digest

T = TypeVar("T", bound=Object)


class _Live(NamedTuple):
    uid: str
    version: str
    content: int
    views: tuple[str, ...]


class PublishedIndex(Generic[T]):
    """It moves ahead as it makes events, so drop it if one of them fails to land."""

    def __init__(self, cluster: str, kind: Kind[T], filters: Filters) -> None:
        self.tally = Tally()
        self.stubs: dict[str, str] = {}
        self._cluster = cluster
        self._kind = kind
        self._filters = filters
        self._live: dict[str, _Live] = {}
        self._view_sets: dict[tuple[str, ...], tuple[str, ...]] = {}

    def keys(self) -> set[str]:
        return set(self._live)

    def restore(self, event: Event[T]) -> None:
        """Take in an event that is in the stream already."""
        self._forget(event.key)
        if not event.gone:
            self._remember(event, content_of(event.object, event.stub))

    def read(self, raw: msgspec.Raw) -> Sighting[T]:
        return sight(self._kind, raw, self._filters)

    def replaced(self, obj: T) -> bool:
        """Whether another object was published under this name."""
        known = self._live.get(obj.key)
        return known is not None and known.uid != obj.metadata.uid

    def saw(self, sighting: Sighting[T], now: datetime) -> Event[T] | None:
        obj, views, stub = sighting
        known = self._live.get(obj.key)
        if not sighting.is_published(self._kind):
            return self._end("filtered", obj, now) if known else None
        if views is None:
            views = known.views if known else ()
        content = content_of(obj, stub)
        if known and known.content == content and known.views == views:
            return None
        event = self._event("updated" if known else "added", obj, views, now)
        event.stub = stub
        self._forget(event.key)
        self._remember(event, content)
        return event

    def deleted(self, obj: T, now: datetime) -> Event[T] | None:
        return self._end("deleted", obj, now) if obj.key in self._live else None

    def missed(self, key: str, last: T | None, now: datetime) -> Event[T]:
        """A delete that we did not see. `last` is the object in the stream, if it is readable."""
        known = self._live[key]
        if last is None or (last.key, last.metadata.uid) != (key, known.uid):
            namespace, name = split_key(key)
            last = self._kind.stub(Object(ObjectMeta(name, namespace, known.uid, known.version)))
        event = self._end("deleted", last, now)
        event.missed = True
        return event

    def shrink(self, event: Event[T], size: int) -> Iterable[Event[T]]:
        """Ever smaller stand-ins for an event that NATS cannot carry."""
        event.stub = f"too large: {size} bytes"
        if not event.gone:
            self.stubs[event.key] = event.stub
        for smaller in stand_ins(self._kind, event.object):
            event.object = smaller
            yield event

    def _end(self, how: EventType, obj: T, now: datetime) -> Event[T]:
        event = self._event(how, obj, (), now)
        self._forget(event.key)
        return event

    def _event(self, how: EventType, obj: T, views: tuple[str, ...], now: datetime) -> Event[T]:
        meta, known = obj.metadata, self._live.get(obj.key)
        return Event(
            v=1,
            type=how,
            cluster=self._cluster,
            kind=self._kind.name,
            namespace=meta.namespace,
            name=meta.name,
            uid=meta.uid,
            resource_version=meta.resource_version,
            time=now,
            views=views,
            entered=tuple(each for each in views if each not in known.views) if known else views,
            left=tuple(each for each in known.views if each not in views) if known else (),
            object=obj,
            follows=known.version if known else "",
        )

    def _remember(self, event: Event[T], content: int) -> None:
        key = event.key
        views = self._view_sets.setdefault(event.views, event.views)
        self._live[key] = _Live(event.uid, event.resource_version, content, views)
        self.tally.add(digest(key, event.uid, event.resource_version))
        if event.stub:
            self.stubs[key] = event.stub

    def _forget(self, key: str) -> None:
        if known := self._live.pop(key, None):
            self.tally.remove(digest(key, known.uid, known.version))
            self.stubs.pop(key, None)
