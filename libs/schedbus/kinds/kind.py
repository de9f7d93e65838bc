"""A kind: where its objects live, and how much of them may leave the watcher."""

import re
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Generic, TypeVar

import msgspec

from schedbus.model.errors import InputError
from schedbus.model.events import Event
from schedbus.model.meta import Object
from schedbus.model.resources import Resource

T = TypeVar("T", bound=Object)

# These stand where a kind's name does, in subjects or in Redis keys.
_RESERVED = ("capacity", "query", "reconcile", "queue", "memory", "roster", "snapshot", "all")


def check_name(what: str, name: str, pattern: str = "[a-z0-9-]+") -> str:
    """Names go into subjects, stream names and keys as they are."""
    if len(name) > 63 or not re.fullmatch(pattern, name):
        raise InputError(f"{what} must match {pattern} in at most 63 characters, not {name[:80]!r}")
    return name


def check_kind_name(name: str) -> str:
    if name in _RESERVED:
        raise InputError(f"a kind cannot be named {name}: schedbus uses that name")
    # No dash, or two clusters could share a stream's name.
    return check_name("a kind's name", name, "[a-z][a-z0-9]*")


class Filters(msgspec.Struct, rename="camel", frozen=True):
    """The settings that decide what is published. Every watcher of a cluster needs the same."""

    scheduler_name: tuple[str, ...] = ("volcano",)
    informer_mode: str = "shared"
    keep_annotation: tuple[str, ...] = ()


@dataclass(frozen=True)
class Index(Generic[T]):
    """A way to find objects without reading them all.

    An index named `node` also says which nodes an object describes.
    """

    name: str
    values: Callable[[T], Iterable[Hashable]]
    stored: bool = False
    """Redis keeps it too, for readers that hold no copy of the kind. Its values are then text."""
    views: tuple[str, ...] = ()
    """If given, Redis alone keeps it, and only for the objects in one of these views."""


NAMED_AFTER_NODE: Index[Any] = Index("node", lambda obj: [obj.metadata.name])
BY_NAMESPACE: Index[Any] = Index("namespace", lambda obj: [obj.metadata.namespace])


@dataclass(frozen=True, eq=False)
class Kind(Generic[T]):
    name: str
    resource: Resource
    struct: type[T]
    """The fields to keep. Decoding skips all others."""
    annotations: tuple[str, ...] = ()
    """The annotations to keep: whole names, or prefixes that end in `*`."""
    trim: Callable[[T], None] | None = None
    """Drops, in place, what the struct alone cannot."""
    views: Callable[[T, Filters], tuple[str, ...]] | None = None
    """If given, an object is published only while it is in some view."""
    essentials: Callable[[T, T], None] | None = None
    """Copies from an oversized or unreadable object to its stub what the stub must not lack."""
    namespace: str = ""
    field_selector: str = ""
    indexes: tuple[Index[T], ...] = ()
    label_selector: str = ""
    marks_each_batch: bool = False
    """A marker follows every change at once, for readers that must know that they lack nothing."""

    def __post_init__(self) -> None:
        check_kind_name(self.name)
        if (self.resource.api_version, self.resource.plural) == ("v1", "secrets"):
            raise InputError(f"{self.name}: Secrets never go on the bus")

    @property
    def path(self) -> str:
        return self.resource.collection(self.namespace)

    @cached_property
    def decode(self) -> Callable[[bytes | msgspec.Raw], T]:
        return msgspec.json.Decoder(self.struct).decode

    @cached_property
    def decode_event(self) -> Callable[[bytes], Event[T]]:
        return msgspec.json.Decoder(Event[self.struct]).decode  # type: ignore[name-defined]

    def read(self, raw: bytes | msgspec.Raw, filters: Filters) -> T:
        """What may be published of an object as the API server sent it."""
        obj = self.decode(raw)
        meta = obj.metadata
        if meta.annotations:
            allowed = _matcher(self.annotations + filters.keep_annotation)
            meta.annotations = {key: text for key, text in meta.annotations.items() if allowed(key)}
        if self.trim:
            self.trim(obj)
        return obj

    def stub(self, obj: Object) -> T:
        """The least that can stand for an object."""
        stub = self.struct()
        meta, full = stub.metadata, obj.metadata
        meta.name, meta.namespace = full.name, full.namespace
        meta.uid, meta.resource_version = full.uid, full.resource_version
        meta.creation_timestamp = full.creation_timestamp
        meta.deletion_timestamp = full.deletion_timestamp
        if self.essentials and isinstance(obj, self.struct):
            with suppress(Exception):  # A user's kind runs the user's code.
                self.essentials(obj, stub)
        return stub


@lru_cache(maxsize=64)
def _matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    prefixes = tuple(each[:-1] for each in patterns if each.endswith("*"))
    names = frozenset(patterns)
    return lambda key: key in names or key.startswith(prefixes)
