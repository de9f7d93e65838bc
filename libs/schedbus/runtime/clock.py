"""Time, behind an object that a test can replace."""

import asyncio
import time
from datetime import UTC, datetime

from schedbus.runtime.tasks import wait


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

    async def wait(self, event: asyncio.Event, seconds: float) -> bool:
        """Wait until the event is set or the time is up. Clears it, and says if it was set."""
        return await wait(event, seconds)


SYSTEM_CLOCK = Clock()
