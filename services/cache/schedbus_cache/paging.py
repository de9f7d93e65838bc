"""Cuts a listing into replies that NATS can carry."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Any

import msgspec

from schedbus.model.abridge import encode_within
from schedbus.model.answers import Listing, ListQuery
from schedbus.model.errors import InputError, SchedbusError
from schedbus.model.labels import parse_selector
from schedbus.model.matcher import Matcher
from schedbus.model.node import Node
from schedbus_cache.snapshot import Freshness

MAX_LIMIT = 5000
_ENVELOPE_BYTES = 1024
_AT_ONCE = 100

Describe = Callable[[Sequence[str]], Awaitable[Iterable[msgspec.Struct]]]
"""One item for each of these names. It needs a field `truncated`: see `encode_within`."""


class NotFoundError(SchedbusError):
    """The query names something that does not exist."""


def choose(
    what: str, names: Iterable[str], query: ListQuery, nodes: Mapping[str, Node]
) -> list[str]:
    """The names that a query asks for, in order. A name with no node has no labels."""
    if not 1 <= query.limit <= MAX_LIMIT:
        raise InputError(f"limit must be between 1 and {MAX_LIMIT}")
    matches = Matcher(parse_selector(query.selector))
    if query.name:
        if query.name not in names:
            raise NotFoundError(f"no {what} is named {query.name[:253]!r}")
        names = [query.name]
    return sorted(
        name
        for name in names
        if name > query.after and matches(nodes[name].metadata.labels if name in nodes else {})
    )


async def page(
    names: Sequence[str], describe: Describe, limit: int, max_bytes: int
) -> tuple[list[msgspec.Raw], str | None]:
    """As many items as fit, and where to go on from."""
    items: list[msgspec.Raw] = []
    room = max_bytes - _ENVELOPE_BYTES
    async for item in _encoded(names[:limit], describe, room - 1):
        room -= len(item) + 1
        if room < 0 and items:
            break
        items.append(msgspec.Raw(item))
    return items, names[len(items) - 1] if len(items) < len(names) else None


async def within(found: Listing[Any], cursor: Callable[[Any], str], max_bytes: int) -> Listing[Any]:
    """As many of the items as one message holds, beside the rest of the answer."""
    by_cursor = {cursor(each): each for each in found.items}

    async def describe(cursors: Sequence[str]) -> list[msgspec.Struct]:
        return [by_cursor[each] for each in cursors]

    rest = len(msgspec.json.encode(msgspec.structs.replace(found, items=[])))
    items, last = await page(list(by_cursor), describe, len(by_cursor), max_bytes - rest)
    return msgspec.structs.replace(found, items=items, next=last or found.next)


def listing(
    found: tuple[list[msgspec.Raw], str | None], cluster: str, fresh: Freshness
) -> Listing[msgspec.Raw]:
    items, last = found
    return Listing(items=items, next=last, cluster=cluster, as_of=fresh.as_of, stale=fresh.stale)


async def _encoded(
    names: Sequence[str], describe: Describe, max_bytes: int
) -> AsyncIterator[bytes]:
    for first in range(0, len(names), _AT_ONCE):
        for item in await describe(names[first : first + _AT_ONCE]):
            yield encode_within(item, max_bytes)
