"""An informer whose source is a state stream, and so costs the API server nothing."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from datetime import UTC, datetime
from typing import TypeVar

from schedbus.bus.connection import Bus
from schedbus.bus.mirror import Mirror
from schedbus.bus.reader import Entry, read
from schedbus.bus.streams import Stream
from schedbus.kinds import POD, Kind
from schedbus.kinds.pods import VIEWS
from schedbus.model.errors import InputError, UnavailableError
from schedbus.model.meta import Object
from schedbus.model.notices import Notice
from schedbus.runtime.settings import Settings

T = TypeVar("T", bound=Object)

_RETRY_SECONDS = 0.5


async def follow(
    kind: Kind[T],
    settings: Settings | None = None,
    *,
    view: str | None = None,
    where: Callable[[T], object] | None = None,
) -> AsyncGenerator[Notice[T], None]:
    """The current objects as `Added`, then `Synced`, then each change, for as long as you read.

    Only objects that are in `view` and pass `where` count. Raises UnavailableError if NATS is away
    at the start. After that it recovers by itself, and says so with `Stale`, `Reset` and `Synced`.
    """
    _check(kind, view)
    settings = settings or Settings.load()
    mirror = Mirror(kind, settings.stale_after, view, where)
    async with Bus(settings) as bus:
        stream = Stream(bus, kind.name)
        await stream.info()
        while True:
            try:
                if (info := await stream.info()) is None:
                    raise UnavailableError(
                        f"no watcher has published {kind.name} for cluster {bus.cluster!r}"
                    )
                for notice in mirror.resume(info.identity.incarnation, info.state.last_seq, _now()):
                    yield notice
                async with read(stream, mirror.sequence) as reader:
                    async for batch in reader:
                        for notice in _take_in(mirror, batch, stream.marker_subject):
                            yield notice
                        if batch and not mirror.sequence:
                            break
            except UnavailableError as error:
                for notice in mirror.doubt(str(error)):
                    yield notice
            await asyncio.sleep(_RETRY_SECONDS)


def _take_in(mirror: Mirror[T], batch: Sequence[Entry], markers: str) -> Iterator[Notice[T]]:
    for sequence, subject, data, _ in batch:
        if subject != markers:
            yield from mirror.event(sequence, data)
            continue
        yield from mirror.marker(sequence, data, _now())
        if not mirror.sequence:
            return
    yield from mirror.tick(_now())


def _check(kind: object, view: str | None) -> None:
    if not isinstance(kind, Kind):
        raise InputError(f"follow takes a Kind, such as schedbus.POD, not {kind!r:.80}")
    if view is not None and kind.views is None:
        raise InputError(f"{kind.name} has no views")
    if view is not None and kind is POD and view not in VIEWS:
        raise InputError(f"view: {view[:40]!r} is not one of {', '.join(VIEWS)}")


def _now() -> datetime:
    return datetime.now(UTC)
