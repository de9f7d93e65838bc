"""Time, behind an object that a test can replace."""

import asyncio
import time
from datetime import UTC, datetime


class Clock:
    """This machine's clocks. Whatever waits, or measures an age, takes one as an argument."""

    def monotonic(self) -> float:
        """Seconds that only go forward. They mean nothing to another process."""
        return time.monotonic()

    def now(self) -> datetime:
        """The time of day, which may jump, and may differ from another machine's."""
        return datetime.now(UTC)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


SYSTEM_CLOCK = Clock()
