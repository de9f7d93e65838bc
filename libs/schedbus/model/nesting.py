"""JSON that is nested too deeply to decode, or even to skip.

The API server stores 10,000 levels, in a custom resource or in any object's `managedFields`.
"""

import re
from collections.abc import Callable
from typing import TypeVar

import msgspec

T = TypeVar("T")

KEPT_LEVELS = 100

_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|([\[{])|([\]}])')


def decode_pruned(decode: Callable[[bytes | msgspec.Raw], T], data: bytes | msgspec.Raw) -> T:
    """If the whole is too deep for the decoder, what lies below `KEPT_LEVELS` reads as null."""
    try:
        return decode(data)
    except RecursionError:
        return decode(_pruned(bytes(data)))


def _pruned(data: bytes) -> bytes:
    kept, start, level = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(data):
        if token[1]:
            level += 1
            if level == KEPT_LEVELS + 1:
                kept.append(data[start : token.start()])
                start = len(data)
        elif token[2]:
            level -= 1
            if level == KEPT_LEVELS:
                start = token.end()
    return b"null".join([*kept, data[start:]])
