"""A clock that moves only when a test moves it."""

import asyncio
import heapq
import itertools
from datetime import UTC, datetime, timedelta

from schedbus.runtime.clock import Clock
from schedbus.runtime.tasks import run_all

START = datetime(2030, 1, 1, tzinfo=UTC)


async def settle():
    """Let tasks that wait for no I/O run until they block."""
    for _ in range(50):
        await asyncio.sleep(0)


class FakeClock(Clock):
    def __init__(self, start=START):
        self.start = start
        """The time of day at zero. Change it to make the time of day jump."""
        self._seconds = 0.0
        self._sleepers = []
        self._order = itertools.count()

    def monotonic(self):
        return self._seconds

    def now(self):
        return self.start + timedelta(seconds=self._seconds)

    async def sleep(self, seconds):
        if seconds <= 0:
            await asyncio.sleep(0)
            return
        woken = asyncio.get_running_loop().create_future()
        heapq.heappush(self._sleepers, (self._seconds + seconds, next(self._order), woken))
        await woken

    async def wait(self, event, seconds):
        if not event.is_set():
            await run_all(event.wait(), self.sleep(seconds))
        was_set = event.is_set()
        event.clear()
        return was_set

    def step(self, seconds):
        """Jump ahead with nothing running meanwhile, as a frozen process sees time pass."""
        self._seconds += seconds
        while self._sleepers and self._sleepers[0][0] <= self._seconds:
            *_, woken = heapq.heappop(self._sleepers)
            if not woken.done():
                woken.set_result(None)

    async def advance(self, seconds):
        """Let time pass, running each sleeper at the moment that it asked for."""
        end = self._seconds + seconds
        await settle()
        while self._sleepers and self._sleepers[0][0] <= end:
            self._seconds = self._sleepers[0][0]
            self.step(0)
            await settle()
        self._seconds = end
