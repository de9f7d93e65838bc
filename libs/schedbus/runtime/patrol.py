"""One look at a server on behalf of many tasks, so that a quiet kind needs no poll of its own."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, NoReturn, TypeVar

from schedbus.model.errors import UnavailableError
from schedbus.runtime.clock import SYSTEM_CLOCK, Clock
from schedbus.runtime.health import TaskHealth

T = TypeVar("T")


class Patrol(Generic[T]):
    """What it finds may be out of date, so it only tells a task when to see for itself."""

    def __init__(
        self, look: Callable[[], Awaitable[T]], interval: float, clock: Clock = SYSTEM_CLOCK
    ) -> None:
        self._look = look
        self._interval = interval
        self._clock = clock
        self._waiting: dict[asyncio.Event, Callable[[T], bool]] = {}

    async def until(self, needs_attention: Callable[[T], bool]) -> None:
        """Return after the next look that finds this to hold, or that fails."""
        called = asyncio.Event()
        self._waiting[called] = needs_attention
        try:
            await called.wait()
        finally:
            del self._waiting[called]

    async def run(self, task_health: TaskHealth) -> NoReturn:
        while True:
            task_health.ok()
            await self._clock.sleep(self._interval)
            if self._waiting:
                for called in await self._to_call():
                    called.set()

    async def _to_call(self) -> list[asyncio.Event]:
        try:
            found = await self._look()
        except UnavailableError:
            return list(self._waiting)  # Each task meets the fault itself, and reports it.
        return [called for called, needs in self._waiting.items() if needs(found)]
