"""Decides, once for all readers, what an object on the API server is on the bus."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import Generic, NamedTuple, TypeVar

import msgspec
import xxhash

from schedbus.kinds.kind import Filters, Kind
from schedbus.model.abridge import abridgements
from schedbus.model.meta import Object
from schedbus.model.nesting import decode_pruned
from schedbus.model.salvage import salvage
from schedbus.model.soundness import soundness_check

T = TypeVar("T", bound=Object)

_encode = msgspec.json.Encoder().encode


class Sighting(NamedTuple, Generic[T]):
    """An object as the API server showed it, trimmed."""

    object: T
    views: tuple[str, ...] | None
    """None if too little could be read to tell."""
    stub: str = ""
    """Why `object` is not quite what the API server has. It quotes no value."""

    def is_published(self, kind: Kind[T]) -> bool:
        """A stub always is, so that `status` can name it."""
        return bool(self.views or self.stub or not kind.views)


def sight(kind: Kind[T], raw: bytes | msgspec.Raw, filters: Filters) -> Sighting[T]:
    """No object makes this fail, and every reader can decode the result and count its amounts."""
    try:
        obj = kind.read(raw, filters)
        if _is_sound(kind)(obj):
            return Sighting(obj, kind.views(obj, filters) if kind.views else ())
    except Exception:  # Not only decoding: a user's kind runs the user's code.
        pass
    body = decode_pruned(msgspec.json.decode, raw)
    with suppress(Exception):
        return _salvaged(kind, body, filters)
    return Sighting(kind.stub(salvage(body, Object, strict=False).object), None, "unreadable")


def stand_ins(kind: Kind[T], obj: T) -> Iterator[T]:
    """Ever smaller stubs, for an object that is too large to publish."""
    stub = kind.stub(obj)
    yield stub
    yield from abridgements(stub)
    yield kind.stub(Object(obj.metadata))


def content_of(obj: Object, stub: str = "") -> int:
    """A digest of all but the version. A stub hides its changes, so there each version counts."""
    meta = obj.metadata
    version = meta.resource_version
    if not stub:
        meta.resource_version = ""
    content = xxhash.xxh3_64_intdigest(_encode(obj))
    meta.resource_version = version
    return content


@cache
def _is_sound(kind: Kind[T]) -> Callable[[T], bool]:
    return soundness_check(kind.struct, strict=_has_strict_quantities(kind))


def _has_strict_quantities(kind: Kind[T]) -> bool:
    """A custom resource's schema may let any text through, and its readers allow for that."""
    return not kind.resource.group


def _salvaged(kind: Kind[T], body: object, filters: Filters) -> Sighting[T]:
    found = salvage(body, kind.struct, strict=_has_strict_quantities(kind))
    obj = kind.read(_encode(found.object), filters)
    views = kind.views(obj, filters) if kind.views else ()
    if found.dropped:
        # A missing field would read as its default, which a controller must not act on.
        return Sighting(kind.stub(obj), views, f"unreadable at {found.dropped[0]}")
    return Sighting(obj, views, f"out of range at {found.saturated[0]}" if found.saturated else "")
