"""One limit on API calls for all of a cluster's reconcilers."""

import asyncio
import time

from schedbus.store.connection import Script, Store

BUCKET = """
local function clock()
  local time = redis.call('TIME')
  return time[1] * 1000000 + time[2]
end

-- A token bucket as one number: when it will be full again. Returns the wait for one token.
local function draw(key, field, now, interval, burst)
  local full = math.max(tonumber(redis.call('HGET', key, field) or 0), now) + interval
  redis.call('HSET', key, field, full)
  return math.max(full - burst * interval - now, 0)
end
"""

_DRAW = Script(BUCKET, "return draw(KEYS[1], args.bucket, clock(), args.interval, args.burst)")
_HOLD = Script(
    BUCKET,
    """
    local full = clock() + args.pause + (args.burst - 1) * args.interval
    local stored = tonumber(redis.call('HGET', KEYS[1], args.bucket) or 0)
    redis.call('HSET', KEYS[1], args.bucket, math.max(full, stored))
    """,
)

LONGEST_HOLD = 60.0


class Throttle:
    def __init__(self, store: Store, qps: float, burst: int, *, dry_run: bool = False) -> None:
        self._store = store
        self._keys = [store.key("throttle")]
        self._limited = qps > 0
        self._args = {
            "bucket": "dry-run" if dry_run else "api",
            "interval": round(1e6 / qps) if qps else 0,
            "burst": burst,
        }
        self._held_until = 0.0

    async def wait(self) -> None:
        """Return when one more call may go."""
        if self._limited and (pause := await self._store.run(_DRAW, self._keys, **self._args)):
            await asyncio.sleep(pause / 1e6)
        while (left := self._held_until - time.monotonic()) > 0:  # noqa: ASYNC110 (it can move)
            await asyncio.sleep(left)

    async def hold(self, seconds: float) -> None:
        """Stop all calls for a while: here, and on every replica unless the limit is lifted."""
        seconds = min(seconds, LONGEST_HOLD)
        self._held_until = max(self._held_until, time.monotonic() + seconds)
        if self._limited:
            await self._store.run(_HOLD, self._keys, pause=round(seconds * 1e6), **self._args)
