"""The consistent reads that a watch is checked against. They fetch metadata alone."""

from collections.abc import Iterable
from contextlib import aclosing

from schedbus.kube.watch import Collection, version_of
from schedbus.runtime.clock import Clock
from schedbus_watcher.progress import Census

_FEW = 50
"""Up to so many objects, reading them all costs little more than reading one."""


async def probe(source: Collection, expected: int, clock: Clock) -> Census:
    """One small request. It is complete if the kind has few objects, as `expected` suggests."""
    asked_at = clock.monotonic()
    page = await source.probe(_FEW if expected < _FEW else 1)
    meta, versions = page.metadata, [version_of(item) for item in page.items or ()]
    remaining = meta.remaining_item_count if meta.next_page else 0
    count = None if remaining is None else len(versions) + remaining
    return Census(asked_at, meta.resource_version, count, _newest(versions), not meta.next_page)


async def full_census(source: Collection, clock: Clock) -> Census:
    asked_at, version, count, newest = clock.monotonic(), "", 0, ""
    async with aclosing(source.pages(metadata_only=True)) as pages:
        async for page in pages:
            version = page.metadata.resource_version
            count += len(page.items or ())
            newest = _newest([newest, *map(version_of, page.items or ())])
    return Census(asked_at, version, count, newest, complete=True)


def _newest(versions: Iterable[str]) -> str:
    return max(versions, key=lambda version: (len(version), version), default="")
