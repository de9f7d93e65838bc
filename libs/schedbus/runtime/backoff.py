"""Spacing out something that should be rare, when it keeps happening."""

import math

from schedbus.runtime.clock import SYSTEM_CLOCK, Clock


class Backoff:
    """The first repeat may come at once. Then the gap doubles from `first` up to `longest`.

    A calm spell of four times `longest` forgives all that came before.
    """

    def __init__(self, first: float, longest: float, clock: Clock = SYSTEM_CLOCK) -> None:
        self._first, self._longest, self._clock = first, longest, clock
        self._gap = 0.0
        self._last = -math.inf

    def record(self) -> None:
        """It has just happened."""
        now = self._clock.monotonic()
        calm = now - self._last > 4 * self._longest
        self._gap = 0 if calm else min(max(2 * self._gap, self._first), self._longest)
        self._last = now

    async def wait(self, at_least: float = 0) -> None:
        """Return once it may happen again. Time that has passed since `record` counts."""
        await self._clock.sleep(max(self._last + self._gap - self._clock.monotonic(), at_least))
