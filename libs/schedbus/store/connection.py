"""One cluster's part of Redis."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Protocol, Self

import msgspec
from redis.asyncio import RedisCluster
from redis.commands.core import AsyncScript
from redis.exceptions import RedisClusterException, RedisError, ResponseError

from schedbus.kinds import check_name
from schedbus.model.errors import InputError, UnavailableError, describe
from schedbus.model.freshness import ClockReading
from schedbus.store.dial import dial
from schedbus.store.lines import Lines

CALL_SECONDS = 5.0
_CONNECTIONS = 32
_CLOCK_SECONDS = 5.0
_FAILURES = (RedisError, RedisClusterException, OSError)


class Script:
    """Lua that finds its arguments, by name, in the table `args`."""

    def __init__(self, *parts: str) -> None:
        self.source = "\n".join(("local args = cmsgpack.unpack(ARGV[1])", *parts))


# A script, so that a Redis Cluster asks the node that holds our slot.
_TIME = Script("return redis.call('TIME')")


class StoreSettings(Protocol):
    """The part of `Settings` that a Store uses."""

    @property
    def cluster_name(self) -> str: ...
    @property
    def redis_url(self) -> str: ...


class Store:
    """Use as `async with Store(settings) as store`. Calls raise UnavailableError if it is away."""

    def __init__(self, settings: StoreSettings) -> None:
        # The braces keep a cluster's keys in one slot of a Redis Cluster, as scripts need.
        self._prefix = f"schedbus:v1:{{{check_name('--cluster-name', settings.cluster_name)}}}:"
        self._redis, self.address = dial(settings.redis_url)
        self._connections = asyncio.Semaphore(_CONNECTIONS)
        self._scripts: dict[str, AsyncScript] = {}
        self._lines = Lines.to(self._redis, CALL_SECONDS)
        self._policy_is_hidden = False
        self._clock_reading: ClockReading | None = None
        self.reachable = False
        """Whether Redis answered the latest command, if only to refuse it."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        with suppress(*_FAILURES):
            async with asyncio.timeout(1):
                if self._lines:
                    await self._lines.aclose()
                await self._redis.aclose()

    def key(self, *parts: str) -> str:
        return self._prefix + ":".join(parts)

    async def command(self, *words: str | bytes | int) -> Any:
        return await self._call(lambda: self._redis.execute_command(*words))

    async def run(self, script: Script, keys: Sequence[str], /, **args: object) -> Any:
        """Arguments are text, numbers, booleans and lists or tables of them, but not bytes."""
        if script.source not in self._scripts:
            self._scripts[script.source] = self._redis.register_script(script.source)
        registered = self._scripts[script.source]
        return await self._call(lambda: registered(keys, [msgspec.msgpack.encode(args)]))

    async def run_often(self, script: Script, keys: Sequence[str], /, **args: object) -> Any:
        """As `run`, and quicker, for a script that is safe to run twice."""
        if self._lines and (registered := self._scripts.get(script.source)):
            packed = msgspec.msgpack.encode(args)
            try:
                reply = await self._lines.ask("EVALSHA", registered.sha, len(keys), *keys, packed)
                self.reachable = True
                return reply
            except TimeoutError as error:
                raise self._failed(error) from error
            except _FAILURES:
                self._clock_reading = None  # Redis may have restarted. The usual way copes.
        return await self.run(script, keys, **args)

    async def scan(self, key: str) -> AsyncIterator[dict[bytes, bytes]]:
        """A hash, a piece at a time. A field that changes meanwhile may come twice, or never."""
        cursor = 0
        while True:
            cursor, fields = await self.command("HSCAN", key, cursor, "COUNT", 1000)
            yield fields
            if not cursor:
                return

    async def clock(self) -> ClockReading:
        """Redis's clock, as read within the last few seconds."""
        asked, reading = time.monotonic(), self._clock_reading
        if reading is None or asked > reading.asked + _CLOCK_SECONDS:
            seconds, micros = map(int, await self.run(_TIME, [self.key("state")]))
            shown = datetime.fromtimestamp(seconds, UTC).replace(microsecond=micros)
            reading = self._clock_reading = ClockReading(shown, asked, time.monotonic())
        return reading

    async def check_eviction(self) -> None:
        """No key of ours has a TTL, so the `volatile` policies leave us alone."""
        facts = await self._call(self._memory_facts)
        policy = facts.get("maxmemory_policy", "")
        if facts.get("maxmemory") and policy.startswith("allkeys"):
            raise InputError(
                f"Redis at {self.address} has maxmemory-policy {policy}, which would drop our "
                "keys without a word: set it to noeviction"
            )

    async def drop_everything(self) -> int:
        """Delete this cluster's keys in one step, and return how many there were."""
        try:
            async with asyncio.timeout(60):
                keys = [key async for key in self._redis.scan_iter(f"{self._prefix}*", 1000)]
        except _FAILURES as error:
            raise self._unavailable(error) from error
        return int(await self.command("UNLINK", *keys)) if keys else 0

    async def _memory_facts(self) -> dict[str, Any]:
        """Empty if the server will not say: an ACL may leave INFO out, and a provider rename it."""
        where = {}
        if isinstance(self._redis, RedisCluster):
            await self._redis.initialize()
            where["target_nodes"] = self._redis.get_node_from_key(self._prefix)
        try:
            facts = dict(await self._redis.execute_command("INFO", "memory", **where))
        except ResponseError as error:
            if not self._policy_is_hidden:
                import structlog  # Slow to load, and the commands that use a Store never log.

                structlog.get_logger().warning(
                    "cannot read Redis's maxmemory-policy: make sure that it is not allkeys-*",
                    cause=describe(error),
                )
            facts = {}
        self._policy_is_hidden = not facts
        return facts

    async def _call(self, request: Callable[[], Awaitable[Any]]) -> Any:
        try:
            async with asyncio.timeout(CALL_SECONDS), self._connections:
                reply = await request()
        except _FAILURES as error:
            raise self._failed(error) from error
        self.reachable = True
        return reply

    def _failed(self, error: Exception) -> UnavailableError:
        self.reachable = isinstance(error, ResponseError)
        self._clock_reading = None  # The next answer may be another server's.
        return self._unavailable(error)

    def _unavailable(self, error: Exception) -> UnavailableError:
        cause = "no answer in time" if isinstance(error, TimeoutError) else describe(error)
        return UnavailableError(f"Redis at {self.address}: {cause}")
