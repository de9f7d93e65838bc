"""Has busy workers finish their keys together.

They then share their round trips to Redis and NATS, take their next keys in one call, and read the
cache in step. Waking those servers for each key costs about as much as the key's own work.
"""

import asyncio

LONGEST_WAIT = 0.05
_SHARE = 4


class Gathering:
    def __init__(self) -> None:
        self._waiting = 0
        self._over = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None

    async def join(self, busy: int) -> None:
        """Wait for a quarter of the `busy` workers. So with fewer than eight, nobody waits."""
        self._waiting += 1
        if self._waiting >= busy // _SHARE:
            self._disperse()
            return
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(LONGEST_WAIT, self._disperse)
        await self._over.wait()

    def _disperse(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._over.set()
        self._waiting, self._over, self._timer = 0, asyncio.Event(), None
