"""Connections outside the pool, for the calls that every query and every event makes."""

from typing import Any

from redis.asyncio import ConnectionPool, Redis, RedisCluster
from redis.asyncio.connection import AbstractConnection


class Line:
    """For one task at a time. redis-py's pool and bookkeeping cost more than such a call."""

    def __init__(self, connection: AbstractConnection) -> None:
        self._connection = connection

    @classmethod
    def to(cls, redis: Redis | RedisCluster, count: int) -> list["Line"]:
        """There are none where the server may change, as with Sentinel and Cluster."""
        if isinstance(redis, Redis) and type(pool := redis.connection_pool) is ConnectionPool:
            return [cls(pool.make_connection()) for _ in range(count)]  # type: ignore[no-untyped-call]
        return []

    async def ask(self, *words: str | bytes | int) -> Any:
        """It connects whenever it has to, and hangs up if it is interrupted."""
        await self._connection.send_command(*words, check_health=False)
        return await self._connection.read_response()

    async def aclose(self) -> None:
        await self._connection.disconnect(nowait=True)
