"""The objects of one kind, with its indexes."""

import copy
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, KeysView, Mapping
from itertools import filterfalse
from typing import Any, Generic, Self, TypeVar

from schedbus.kinds import Kind
from schedbus.model.meta import Object

T = TypeVar("T", bound=Object)


class ObjectStore(Mapping[str, T], Generic[T]):
    """By key. A fork shares everything, and each side copies a part when it first writes to it."""

    def __init__(self, kind: Kind[T]) -> None:
        self.kind = kind
        self._indexers = {each.name: each.values for each in kind.indexes if not each.views}
        self.visible: Callable[[T], bool] | None = None
        """Hides the other objects from `find` and `values`, which is quicker than removing them."""
        self.clear()

    def clear(self) -> None:
        self._objects: dict[str, T] = {}
        self._indexes: dict[str, dict[Hashable, dict[str, T]]] = {n: {} for n in self._indexers}
        self._shared = False
        self._borrowed: dict[str, dict[Hashable, dict[str, T]]] = {n: {} for n in self._indexers}
        """The indexes as they were at the last fork. An entry that is still one of these is
        shared."""

    def __getitem__(self, key: str) -> T:
        return self._objects[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._objects)

    def __len__(self) -> int:
        return len(self._objects)

    def __contains__(self, key: object) -> bool:
        return key in self._objects

    def get(self, key: str, default: Any = None) -> T | None:  # type: ignore[override]
        return self._objects.get(key, default)

    def keys(self) -> KeysView[str]:
        return self._objects.keys()

    def values(self) -> Collection[T]:  # type: ignore[override]
        found = self._objects.values()
        return found if self.visible is None else list(filter(self.visible, found))

    def hidden(self) -> Iterable[T]:
        return () if self.visible is None else filterfalse(self.visible, self._objects.values())

    def find(self, index: str, value: Hashable) -> Collection[T]:
        """The objects that have this value in one of the kind's indexes, in no fixed order."""
        found = self._indexes[index].get(value, {}).values()
        return found if self.visible is None else list(filter(self.visible, found))

    def nodes_of(self, obj: T | None) -> list[str]:
        """The nodes that an object describes."""
        values = self._indexers.get("node")
        return [str(name) for name in values(obj)] if values and obj is not None else []

    def set(self, key: str, obj: T | None) -> T | None:
        """Store an object, or with None remove it. Returns the one before."""
        if self._shared:
            self._objects, self._borrowed = dict(self._objects), self._indexes
            self._indexes = {name: dict(index) for name, index in self._indexes.items()}
            self._shared = False
        old = self._objects.pop(key, None)
        for name, values in self._indexers.items():
            for value in () if old is None else values(old):
                entry = self._own_entry(name, value)
                entry.pop(key, None)
                if not entry:
                    del self._indexes[name][value]
            for value in () if obj is None else values(obj):
                self._own_entry(name, value)[key] = obj  # type: ignore[assignment]
        if obj is not None:
            self._objects[key] = obj
        return old

    def fork(self) -> Self:
        self._shared = True
        return copy.copy(self)

    def _own_entry(self, name: str, value: Hashable) -> dict[str, T]:
        index = self._indexes[name]
        entry = index.get(value)
        if entry is None or entry is self._borrowed[name].get(value):
            entry = index[value] = dict(entry or ())
        return entry
