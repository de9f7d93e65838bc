"""One cluster's part of Redis."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from typing import Any, Self

import msgspec
from redis.exceptions import NoScriptError, RedisClusterException, RedisError, ResponseError

from schedbus.kinds import check_name
from schedbus.model.errors import InputError, UnavailableError, describe
from schedbus.runtime.settings import Settings
from schedbus.store.dial import dial

CALL_SECONDS = 5.0
_CONNECTIONS = 32
_FAILURES = (RedisError, RedisClusterException, OSError)


class Script:
    """Lua that finds its arguments, by name, in the table `args`."""

    def __init__(self, *parts: str) -> None:
        self.source = "\n".join(("local args = cmsgpack.unpack(ARGV[1])", *parts))
        self.sha = hashlib.sha1(self.source.encode(), usedforsecurity=False).hexdigest()


class Store:
    """Use as `async with Store(settings) as store`. Calls raise UnavailableError if it is away."""

    def __init__(self, settings: Settings) -> None:
        # The braces keep a cluster's keys in one slot of a Redis Cluster, as scripts need.
        self._prefix = f"schedbus:v1:{{{check_name('--cluster-name', settings.cluster_name)}}}:"
        self._redis, self.address = dial(settings.redis_url)
        self._connections = asyncio.Semaphore(_CONNECTIONS)
        self.reachable = False
        """Whether Redis answered the latest command, if only to refuse it."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        with suppress(*_FAILURES):
            async with asyncio.timeout(1):
                await self._redis.aclose()

    def key(self, *parts: str) -> str:
        return self._prefix + ":".join(parts)

    async def command(self, *words: str | bytes | int) -> Any:
        try:
            async with asyncio.timeout(CALL_SECONDS), self._connections:
                reply = await self._redis.execute_command(*words)
        except _FAILURES as error:
            self.reachable = isinstance(error, ResponseError)
            raise self._unavailable(error) from error
        self.reachable = True
        return reply

    async def run(self, script: Script, keys: Sequence[str], /, **args: object) -> Any:
        """Arguments are text, numbers, booleans and lists or tables of them, but not bytes."""
        rest: tuple[str | bytes | int, ...] = (len(keys), *keys, msgspec.msgpack.encode(args))
        try:
            return await self.command("EVALSHA", script.sha, *rest)
        except UnavailableError as error:
            if not isinstance(error.__cause__, NoScriptError):
                raise
        return await self.command("EVAL", script.source, *rest)

    async def scan(self, key: str) -> AsyncIterator[dict[bytes, bytes]]:
        """A hash, a piece at a time. A field that changes meanwhile may come twice, or never."""
        cursor = 0
        while True:
            cursor, fields = await self.command("HSCAN", key, cursor, "COUNT", 1000)
            yield fields
            if not cursor:
                return

    async def check_eviction(self) -> None:
        """No key of ours has a TTL, so the `volatile` policies leave us alone."""
        info = await self.run(_MEMORY, [self.key("state")])
        facts = dict(line.partition(":")[::2] for line in info.decode().splitlines())
        policy = facts.get("maxmemory_policy", "")
        if facts.get("maxmemory", "0") != "0" and policy.startswith("allkeys"):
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

    def _unavailable(self, error: Exception) -> UnavailableError:
        cause = "no answer in time" if isinstance(error, TimeoutError) else describe(error)
        # A failure in a script ends with the script's hash and line, which help nobody.
        return UnavailableError(f"Redis at {self.address}: {cause.partition(' script: ')[0]}")


# A script, so that a Redis Cluster asks the node that holds our slot.
_MEMORY = Script("return redis.call('INFO', 'memory')")
