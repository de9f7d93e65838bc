"""Reads a large kind's stream while another replica writes it, so as to take over at once."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Generic, NoReturn, TypeVar

from schedbus.bus.cursor import SERVICE_HEARTBEAT, Cursor
from schedbus.bus.streams import Stream
from schedbus.model.errors import UnavailableError
from schedbus.model.meta import Object
from schedbus.runtime.patrol import Patrol
from schedbus.runtime.tasks import stop
from schedbus_watcher.publisher import Streams
from schedbus_watcher.replay import Replay

T = TypeVar("T", bound=Object)

_MOST_MISMATCHES = 5


class Standby(Generic[T]):
    """It costs as much memory as holding the kind does, and no request to the API server."""

    def __init__(
        self, stream: Stream, new_replay: Callable[[], Replay[T]], patrol: Patrol[Streams]
    ) -> None:
        self.is_loading = False
        self._stream, self._new_replay, self._patrol = stream, new_replay, patrol
        self._replay: Replay[T] | None = None
        self._task: asyncio.Task[NoReturn] | None = None

    def start(self) -> None:
        if self._task is None:
            self.is_loading = True
            self._task = asyncio.create_task(self._keep_following())

    async def stop(self) -> Replay[T] | None:
        """Returns what it has read, if that was in one unbroken run."""
        replay, task, self._task = self._replay, self._task, None
        await stop(*filter(None, [task]))
        self.is_loading = False
        return replay

    async def _keep_following(self) -> NoReturn:
        while True:
            # The kind's holder reports what is wrong with NATS.
            with suppress(UnavailableError):
                async with self._replaying() as replay:
                    await self._follow(replay)
            await self._patrol.until(lambda streams: self._stream.kind in streams)

    @asynccontextmanager
    async def _replaying(self) -> AsyncIterator[Replay[T]]:
        self._replay, self.is_loading = self._new_replay(), True
        try:
            yield self._replay
        finally:
            self._replay, self.is_loading = None, False

    async def _follow(self, replay: Replay[T]) -> None:
        """Returns once the markers have shown that it missed something."""
        cursor = Cursor(self._stream, await self._stream.existing())
        async with cursor.reading(SERVICE_HEARTBEAT) as segments:
            async for entries, marker, sequence in segments:
                replay.take(entries, marker, cursor.place)
                self.is_loading &= sequence < cursor.end and bool(entries or marker)
                if replay.mismatches > _MOST_MISMATCHES:
                    return
                if marker and replay.tombstones and not replay.mismatches:
                    replay.forget_swept((await self._stream.existing()).state.messages)
