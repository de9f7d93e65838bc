"""Which changes to which objects wake which keys."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec
import xxhash

from schedbus.kinds import Kind
from schedbus.model.events import Event
from schedbus.model.meta import Object
from schedbus.store.reader import Cache

T = TypeVar("T", bound=Object)
F = TypeVar("F")


@dataclass(frozen=True, slots=True)
class Change(Generic[F]):
    """An object's facts when we last looked and now. None means that it was not there."""

    key: str
    before: F | None
    after: F | None
    missed: bool = False
    """A version in between went unseen, and a reconcile may have acted on it."""


@dataclass(frozen=True)
class Trigger(Generic[T, F]):
    """The general form, for keys that depend on other objects. Most controllers want `on`."""

    kind: Kind[T]
    facts: Callable[[T], F]
    """What the controller cares about in an object. Kept in memory, and compared with `==`."""
    keys: Callable[[Sequence[Change[F]], Cache], Awaitable[Iterable[str]]]
    """The keys to wake for a batch of changes. A resync presents every object as new."""
    view: str | None = None
    """Objects outside this view count as absent."""


_Keyed = tuple[tuple[str, ...], int]


def on(
    kind: Kind[T],
    keys: Callable[[T], Iterable[str]] = lambda obj: [obj.key],
    *,
    cares: Callable[[T], object] = lambda obj: obj,
    view: str | None = None,
) -> Trigger[T, Any]:
    """Wake an object's `keys` when it comes or goes, or when what `cares` returns changes."""

    def facts(obj: T) -> _Keyed:
        encoded = msgspec.json.encode(cares(obj), order="deterministic")
        return tuple(keys(obj)), xxhash.xxh3_64_intdigest(encoded)

    async def woken(changes: Sequence[Change[_Keyed]], _: Cache) -> Iterable[str]:
        sides = (side for change in changes for side in (change.before, change.after))
        return [key for side in sides if side for key in side[0]]

    return Trigger(kind, facts, woken, view)


class Memo(Generic[T, F]):
    """The facts last seen of each object, which turn a stream with gaps into true changes."""

    def __init__(self, trigger: Trigger[T, F]) -> None:
        self._trigger = trigger
        self._seen: dict[str, tuple[str, str, F]] = {}

    def concerns(self, event: Event[Any]) -> bool:
        """If not, `see` would find no change, and the object need not be decoded."""
        return self._in_view(event.views + event.left) or event.key in self._seen

    def see(self, event: Event[T]) -> list[Change[F]]:
        key = event.key
        uid, version, before = self._seen.pop(key, (event.uid, "", None))
        changes: list[Change[F]] = []
        if uid != event.uid:
            changes.append(Change(key, before, None))
            version, before = "", None
        missed = event.follows != version
        after = None
        if not event.gone and self._in_view(event.views):
            after = self._trigger.facts(event.object)
            self._seen[key] = (event.uid, event.resource_version, after)
        elif before is None and self._in_view(event.left):
            before = self._trigger.facts(event.object)  # It came and went between two reads.
        if before != after or (missed and after is not None):
            changes.append(Change(key, before, after, missed))
        return changes

    def everything(self) -> list[Change[F]]:
        return [Change(key, None, facts) for key, (_, _, facts) in self._seen.items()]

    def _in_view(self, views: Collection[str]) -> bool:
        return self._trigger.view is None or self._trigger.view in views
