"""Vouches that the API server has been on one etcd for a while.

After a restore, versions are used again, and a watch from an old one would miss changes without a
word. A kind's holder notices that the server was away. A successor needs a watch of its own for
that, so this one follows an object that does not exist.
"""

import asyncio
import math
from collections.abc import Collection as Names
from contextlib import suppress
from typing import NoReturn

from schedbus.kinds import NODE, POD
from schedbus.kube import Api
from schedbus.kube.watch import Collection
from schedbus.model.errors import UnavailableError
from schedbus.runtime.clock import SYSTEM_CLOCK, Clock
from schedbus.runtime.health import TaskHealth
from schedbus_watcher.census import probe
from schedbus_watcher.progress import Progress
from schedbus_watcher.watch_loop import WatchLoop

_NOBODY = "metadata.name=schedbus-witness"
_TOO_QUICK_FOR_A_RESTORE = 1.0


class Witness:
    def __init__(
        self, api: Api, kinds: Names[str], stale_after: float, clock: Clock = SYSTEM_CLOCK
    ) -> None:
        # The watcher has the right to watch only the kinds that it was given.
        pods, nodes = POD.resource.collection("kube-system"), NODE.resource.collection()
        self._source = Collection(api, pods if POD.name in kinds else nodes, _NOBODY)
        self._stale_after, self._clock = stale_after, clock
        self._since = math.inf
        self._decided = asyncio.Event()
        self._decided.set()

    async def vouches_for(self, seconds: float) -> bool:
        """Whether the server cannot have been away in the last so many."""
        await self._decided.wait()
        return self._since <= self._clock.monotonic() - seconds + _TOO_QUICK_FOR_A_RESTORE

    async def run(self) -> NoReturn:
        self._decided.clear()
        while True:
            # The kinds' own tasks say what is wrong with the server.
            with suppress(UnavailableError):
                await self._watch()
            self._since = math.inf
            self._decided.set()
            await self._clock.sleep(min(self._stale_after / 6, 10))

    async def _watch(self) -> None:
        async def nothing(*_: object) -> None:
            pass

        census = await probe(self._source, 0, self._clock)
        self._since = census.asked_at
        self._decided.set()
        await WatchLoop(
            self._source,
            Progress(census.asked_at, census.version, census.count or 0),
            relay=nothing,
            on_confirmed=nothing,
            stale_after=self._stale_after,
            task_health=TaskHealth("witness"),
            clock=self._clock,
        ).run()
