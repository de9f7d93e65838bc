"""How long a busy watcher's changes gather before they are published. No I/O.

A batch wakes NATS, the cache and Redis once, and that costs more than ten more events in it do.
So all kinds keep one pace, and their pauses end together.
"""

import math
from dataclasses import dataclass

CALM_RATE = 50
"""Up to so many changes a second, each is published at once."""
LONGEST_PAUSE = 0.1
_RATE_AT_LONGEST = 200
_LARGE_BATCH = 100


@dataclass
class Pace:
    _rate: float = 0.0
    """Changes a second, over about the last second."""
    _counted_at: float = -math.inf
    _pause_ends: float = -math.inf

    def pause_after(self, changes: int, now: float) -> float:
        """None follows a large batch, so that pauses never limit the rate."""
        self._rate = self._rate * math.exp(self._counted_at - now) + changes
        self._counted_at = now
        if changes >= _LARGE_BATCH or self._rate <= CALM_RATE:
            return 0
        if self._pause_ends <= now:
            pressure = (self._rate - CALM_RATE) / (_RATE_AT_LONGEST - CALM_RATE)
            self._pause_ends = now + LONGEST_PAUSE * min(pressure, 1)
        return self._pause_ends - now
