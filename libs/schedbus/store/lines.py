"""Connections outside the pool, for the calls that every query and every event makes.

redis-py's pool and bookkeeping cost more than such a call, and so does waking Redis for it. So the
calls of one turn of the event loop share a round trip. Each still has a reply of its own.
"""

import asyncio
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import hiredis
from redis.asyncio import ConnectionPool, Redis, RedisCluster
from redis.asyncio.connection import AbstractConnection
from redis.exceptions import ResponseError

from schedbus.runtime.tasks import stop

_CONNECTIONS = 8


class _Call(NamedTuple):
    words: tuple[str | bytes | int, ...]
    reply: asyncio.Future[Any]


class Lines:
    def __init__(self, connections: Sequence[AbstractConnection], patience: float) -> None:
        self._connections = connections
        self._patience = patience
        self._free: asyncio.LifoQueue[AbstractConnection] = asyncio.LifoQueue()
        for each in connections:
            self._free.put_nowait(each)
        self._gathered: list[_Call] = []
        self._trips: set[asyncio.Task[None]] = set()

    @classmethod
    def to(cls, redis: Redis | RedisCluster, patience: float) -> Self | None:
        """There are none where the server may change, as with Sentinel and Cluster."""
        if isinstance(redis, Redis) and type(pool := redis.connection_pool) is ConnectionPool:
            return cls([pool.make_connection() for _ in range(_CONNECTIONS)], patience)  # type: ignore[no-untyped-call]
        return None

    async def ask(self, *words: str | bytes | int) -> Any:
        """Raises redis-py's errors, or TimeoutError."""
        call = _Call(words, asyncio.get_running_loop().create_future())
        if not self._gathered:
            trip = asyncio.create_task(self._trip())
            self._trips.add(trip)
            trip.add_done_callback(self._trips.discard)
        self._gathered.append(call)
        return await call.reply

    async def aclose(self) -> None:
        await stop(*self._trips)
        _fail(self._gathered, _closed())  # Their trip was stopped before it began.
        self._gathered = []
        for each in self._connections:
            await each.disconnect(nowait=True)

    async def _trip(self) -> None:
        calls, self._gathered = self._gathered, []
        try:
            async with asyncio.timeout(self._patience):
                connection = await self._free.get()
                try:
                    await _exchange(connection, [each for each in calls if not each.reply.done()])
                finally:
                    self._free.put_nowait(connection)
        except Exception as error:
            _fail(calls, error)
        finally:
            _fail(calls, _closed())


async def _exchange(connection: AbstractConnection, calls: Sequence[_Call]) -> None:
    """redis-py connects whenever it has to, and hangs up if it is interrupted or fails."""
    packed = [hiredis.pack_command(each.words) for each in calls]  # type: ignore[arg-type]
    await connection.send_packed_command(packed, check_health=False)
    for call in calls:
        try:
            reply = await connection.read_response()
        except ResponseError as refusal:
            _fail([call], refusal)
        else:
            if not call.reply.done():
                call.reply.set_result(reply)


def _closed() -> Exception:
    return ConnectionAbortedError("the connection was closed")


def _fail(calls: Sequence[_Call], error: Exception) -> None:
    for call in calls:
        if not call.reply.done():
            call.reply.set_exception(error)
