"""Shorter forms of a struct that is too large for one message."""

from collections.abc import Iterator
from typing import Any, TypeVar, cast

import msgspec

T = TypeVar("T")

_MOST_ENTRIES = (256, 32, 4)
_LONGEST_TEXT = 1024


def abridgements(value: T) -> Iterator[T]:
    """Copies with ever fewer entries in each list and map, and with no very long text."""
    return (cast(T, _abridged(value, most)) for most in _MOST_ENTRIES)


def encode_within(message: msgspec.Struct, max_bytes: int) -> bytes:
    """Its JSON. If that is too long, an abridgement's, whose field `truncated` says so."""
    if len(data := msgspec.json.encode(message)) > max_bytes:
        for shorter in abridgements(msgspec.structs.replace(message, truncated=True)):
            if len(data := msgspec.json.encode(shorter)) <= max_bytes:
                break
    return data


def _abridged(value: Any, most: int) -> Any:
    match value:
        case str():
            return value[:_LONGEST_TEXT]
        case list() | tuple():
            return type(value)(_abridged(each, most) for each in value[:most])
        case dict():
            # This order keeps cpu, memory and pods to the last.
            keys = sorted(value, key=lambda key: ("/" in str(key), len(str(key)), key))[:most]
            return {_abridged(key, most): _abridged(value[key], most) for key in keys}
        case msgspec.Struct():
            fields = msgspec.structs.asdict(value).items()
            return msgspec.structs.replace(value, **{n: _abridged(v, most) for n, v in fields})
    return value
