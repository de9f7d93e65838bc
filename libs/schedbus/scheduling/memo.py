"""Results that are worked out once."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Generic, TypeVar

import msgspec

T = TypeVar("T")

_LARGEST_KEY = 8192


class cached_property(Generic[T]):  # noqa: N801
    """As that of functools, less the lock that Python 3.11 shares among all instances.

    A long question pauses in the middle of its work until the event loop has had a turn. If it
    held that lock, a quick question on the loop would wait for it, and neither could go on.
    """

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: object, _owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self._compute.__name__] = self._compute(instance)
        return value


def notes_on(value: msgspec.Struct) -> dict[object, Any]:
    """A place for what follows from a value alone, shared with equal ones that came lately."""
    key = msgspec.json.encode(value)
    return _notes(key) if len(key) <= _LARGEST_KEY else {}


@lru_cache(maxsize=512)
def _notes(_key: bytes) -> dict[object, Any]:
    return {}
