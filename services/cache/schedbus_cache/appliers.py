"""One replica's appliers for a cluster, and the checks that it makes once for them all."""

from typing import NoReturn

from schedbus.bus.connection import Bus
from schedbus.bus.streams import Stream
from schedbus.runtime.clock import SYSTEM_CLOCK
from schedbus.runtime.health import TaskHealth
from schedbus.runtime.patrol import Patrol
from schedbus.store.checkpoints import stored_tokens
from schedbus.store.connection import Store
from schedbus_cache.applier import Applier


class Appliers:
    def __init__(self, bus: Bus, store: Store, stale_after: float, interval: float) -> None:
        self._bus = bus
        self._store = store
        self._stale_after = stale_after
        self._patrol = Patrol(self._look, interval)
        self._by_kind: dict[str, Applier] = {}
        self._check_eviction_at = 0.0

    def of(self, kind: str) -> Applier:
        """Always the same one, since it remembers how often it has rebuilt."""
        if kind not in self._by_kind:
            stream = Stream(self._bus, kind)
            self._by_kind[kind] = Applier(stream, self._store, self._stale_after, self._patrol)
        return self._by_kind[kind]

    async def patrol(self, task_health: TaskHealth) -> NoReturn:
        await self._patrol.run(task_health)

    async def _look(self) -> dict[str, str]:
        # Again and again, since the policy can be changed on a running Redis.
        if (now := SYSTEM_CLOCK.monotonic()) >= self._check_eviction_at:
            await self._store.check_eviction()
            self._check_eviction_at = now + self._stale_after / 2
        return await stored_tokens(self._store, list(self._by_kind))
