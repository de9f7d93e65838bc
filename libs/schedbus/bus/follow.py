"""An informer whose source is a state stream, and so costs the API server nothing."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass
from typing import Generic, TypeVar

from schedbus.bus.connection import Bus
from schedbus.bus.cursor import Cursor
from schedbus.bus.mirror import Mirror
from schedbus.bus.streams import Stream
from schedbus.kinds import POD, Kind
from schedbus.kinds.pods import VIEWS
from schedbus.model.audit import Place
from schedbus.model.errors import InputError, UnavailableError
from schedbus.model.meta import Object
from schedbus.model.notices import Notice
from schedbus.runtime.backoff import Backoff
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
        follower = _Follower(stream, mirror, patience=settings.stale_after / 2)
        while True:
            try:
                async with aclosing(follower.read_on()) as notices:
                    async for notice in notices:
                        yield notice
            except UnavailableError as error:
                for notice in mirror.doubt(str(error)):
                    yield notice
            await follower.rereads.wait(at_least=_RETRY_SECONDS)


@dataclass
class _Follower(Generic[T]):
    stream: Stream
    mirror: Mirror[T]
    patience: float
    place: Place | None = None

    def __post_init__(self) -> None:
        self.rereads = Backoff(_RETRY_SECONDS, self.patience)

    async def read_on(self) -> AsyncGenerator[Notice[T], None]:
        """Ends when the copy has proved wrong."""
        stream, mirror = self.stream, self.mirror
        if (info := await stream.info()) is None:
            raise UnavailableError(
                f"no watcher has published {stream.kind} for cluster {stream.bus.cluster!r}"
            )
        cursor = Cursor(stream, info, self.place)
        self.place = cursor.place
        for notice in mirror.reset(cursor.discontinuity) if cursor.discontinuity else ():
            yield notice
        async with cursor.reading() as segments:
            async for entries, marker, sequence in segments:
                for notice in (each for entry in entries for each in mirror.event(entry.data)):
                    yield notice
                self.place = cursor.place
                news: list[Notice[T]] = []
                if marker:
                    finding = await cursor.audit(marker, mirror.tally, self.patience)
                    if finding.verdict == "wrong":
                        break
                    if finding.verdict == "confirmed" and sequence >= cursor.end:
                        news += mirror.confirm(marker.state, finding.confirmation)
                # A backlog is no cause for doubt while the marker that ends it is yet to come.
                if sequence >= cursor.end or not entries:
                    news += mirror.tick()
                for notice in news:
                    yield notice
        self.place = None
        self.rereads.record()
        for notice in mirror.refute():
            yield notice


def _check(kind: object, view: str | None) -> None:
    if not isinstance(kind, Kind):
        raise InputError(f"follow takes a Kind, such as schedbus.POD, not {kind!r:.80}")
    if view is not None and kind.views is None:
        raise InputError(f"{kind.name} has no views")
    if view is not None and kind is POD and view not in VIEWS:
        raise InputError(f"view: {view[:40]!r} is not one of {', '.join(VIEWS)}")
