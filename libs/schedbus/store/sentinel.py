"""A client of whichever Redis the sentinels call the primary."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from redis.asyncio import Redis, Sentinel, SentinelConnectionPool
from redis.asyncio.sentinel import MasterNotFoundError
from redis.exceptions import RedisError

from schedbus.runtime.tasks import stop

_ASK_SECONDS = 1.0


class Sentinels(Sentinel):
    async def discover_master(self, service_name: str) -> tuple[str, int]:
        """redis-py's own error buries the cause under every option of every connection."""
        causes = []
        for sentinel in list(self.sentinels):
            try:
                found = await sentinel.execute_command(  # type: ignore[no-untyped-call]
                    "SENTINEL", "GET-MASTER-ADDR-BY-NAME", service_name
                )
                if found:
                    return found[0].decode(), int(found[1])
                causes.append(f"it knows no primary named {service_name!r}")
            except (RedisError, OSError) as error:
                causes.append(str(error))
            self.sentinels.sort(key=lambda each: each is sentinel)  # Ask it last from now on.
        raise MasterNotFoundError(f"sentinel: {'; '.join(sorted(causes))}")


class Primary(Redis):
    """Keeps asking the sentinels while in use.

    redis-py asks only for a new connection. But a primary that is cut off from them goes on taking
    writes, and replicas that stayed with it would share no queue and no cache with the others.
    """

    connection_pool: SentinelConnectionPool
    _asking: asyncio.Task[None] | None = None
    _asked_at = 0.0

    async def execute_command(self, *args: Any, **options: Any) -> Any:
        idle = self._asking is None or self._asking.done()
        if idle and time.monotonic() > self._asked_at + _ASK_SECONDS:
            self._asked_at, self._asking = time.monotonic(), asyncio.create_task(self._ask())
        return await super().execute_command(*args, **options)  # type: ignore[no-untyped-call]

    async def aclose(self, close_connection_pool: bool | None = None) -> None:
        await stop(*filter(None, [self._asking]))
        await super().aclose(close_connection_pool)
        await self.connection_pool.sentinel_manager.aclose()

    async def _ask(self) -> None:
        with suppress(RedisError, OSError):  # With the sentinels away, the primary still works.
            await self.connection_pool.get_master_address()  # type: ignore[no-untyped-call]
