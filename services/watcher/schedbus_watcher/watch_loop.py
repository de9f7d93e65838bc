"""Follows one kind from a list onwards, and proves again and again that it has missed nothing."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from typing import NoReturn

from schedbus.kube import ApiError, UnreachableError
from schedbus.kube.retries import asked_wait
from schedbus.kube.watch import Collection, WatchEvent, version_of
from schedbus.model.errors import UnavailableError
from schedbus.runtime.backoff import Backoff
from schedbus.runtime.clock import Clock
from schedbus.runtime.health import STUCK_SECONDS, TaskHealth
from schedbus.runtime.tasks import run_all
from schedbus_watcher.census import full_census, probe
from schedbus_watcher.pace import Pace
from schedbus_watcher.progress import Progress, growth, is_before

_SERVER_IS_THERE = (401, 429, 500)
_SERVER_MAY_BE_AWAY = (502, 503, 504)
_UNSERVED = (403, 404)
_AT_ONCE_SECONDS = 0.5


class WatchLoop:
    """Watches and probes run side by side, so that a slow probe holds up no event.

    `relay` publishes changes, and `on_confirmed` is called whenever `progress.confirmed_at` moves.
    """

    def __init__(
        self,
        source: Collection,
        progress: Progress,
        *,
        relay: Callable[[Sequence[WatchEvent]], Awaitable[object]],
        on_confirmed: Callable[[], Awaitable[object]],
        stale_after: float,
        task_health: TaskHealth,
        clock: Clock,
        pace: Pace | None = None,
    ) -> None:
        self._source = source
        self._progress = progress
        self._relay = relay
        self._on_confirmed = on_confirmed
        self._task_health = task_health
        self._clock = clock
        self._period = max(int(stale_after / 3), 1)
        self._grace = max(stale_after / 6, 2)
        self._watch_began = asyncio.Event()
        self._changed_at = progress.confirmed_at
        self._announced = progress.confirmed_at
        self._relaying = False
        self._pace = pace or Pace()
        self._failing = {"watch"} if task_health.problem else set()

    async def run(self) -> None:
        """Ends with an error when only a new list can help."""
        await run_all(self._keep_watching(), self._keep_probing(), self._keep_beating())

    async def _keep_watching(self) -> NoReturn:
        backoff = Backoff(0.1, 3, self._clock)
        while True:
            try:
                # After a failure the watch is short, so that its recovery shows soon.
                trouble = await self._watch_for(1 if "watch" in self._failing else self._period)
            except (ApiError, UnreachableError) as error:
                trouble = error
                if _may_be_away(error):
                    await self._check_server_is_there(backoff)
                elif not _is_there(error):
                    raise
            if trouble:
                await self._back_off("watch", trouble, backoff)
            else:
                self._works("watch")

    async def _watch_for(self, seconds: int) -> UnavailableError | None:
        """One request. Returns what was wrong with it, if it closed cleanly all the same."""
        progress, began = self._progress, self._clock.monotonic()
        version, was_behind = progress.version, progress.behind
        self._watch_began.set()
        # A short watch may wait as long as any other in the server's queue.
        grace = self._period - seconds + self._grace
        async with aclosing(self._source.watch(version, seconds, grace)) as batches:
            async for batch in batches:
                await self._take(batch)
        if progress.version != version:
            return None
        lasted = self._clock.monotonic() - began
        if was_behind and progress.behind and lasted >= self._period * 0.9:
            raise UnavailableError(f"watch {self._source.path}: it leaves out changes")
        if lasted < _AT_ONCE_SECONDS:
            return UnavailableError(f"watch {self._source.path}: it ends at once, and empty")
        return None

    async def _take(self, batch: Sequence[WatchEvent]) -> None:
        if changes := [each for each in batch if each.type != "BOOKMARK"]:
            self._relaying = True
            await self._relay(changes)
            self._relaying, self._changed_at = False, self._clock.monotonic()
        self._progress.advance(version_of(batch[-1].object), growth(changes))
        self._task_health.beat()
        await self._announce()
        if changes and (pause := self._pace.pause_after(len(changes), self._changed_at)):
            await self._clock.sleep(pause)

    async def _check_server_is_there(self, backoff: Backoff) -> None:
        """A server that was away may be back on an older etcd, where versions are used again.

        A load balancer accepts connections for it meanwhile. So if this fails too, we start over.
        """
        while True:
            try:
                return await self._probe()
            except ApiError as error:
                if not _is_there(error):
                    raise
                await self._back_off("watch", error, backoff)

    async def _keep_probing(self) -> NoReturn:
        """In the middle of each watch: its bookmark comes near its end, and can then confirm it."""
        backoff = Backoff(0.25, min(self._period / 2, 10), self._clock)
        while True:
            if "probe" not in self._failing:
                await self._watch_began.wait()
                self._watch_began.clear()
                await self._clock.sleep(self._period / 2)
            try:
                await self._probe()
                if self._needs_full_census():
                    self._progress.expect(await full_census(self._source, self._clock))
                    await self._announce()
            except (ApiError, UnreachableError) as error:
                # While the watch is open the server is not away, so a failed probe only delays.
                if error.status in _UNSERVED if isinstance(error, ApiError) else error.refused:
                    raise
                await self._back_off("probe", error, backoff)
            else:
                self._works("probe")

    async def _probe(self) -> None:
        """A watch from a version that the server has yet to reach is silent, not an error."""
        version = self._progress.version
        census = await probe(self._source, self._progress.count, self._clock)
        if is_before(census.version, version):
            raise UnavailableError(f"the API server went back from {version} to {census.version}")
        self._progress.expect(census)
        await self._announce()

    def _needs_full_census(self) -> bool:
        """The last resort, for a large and quiet kind whose bookmarks do not move."""
        now, progress = self._clock.monotonic(), self._progress
        overdue = now - progress.confirmed_at > self._period * 1.4
        return overdue and now - self._changed_at > self._period / 2 and not progress.behind

    async def _announce(self) -> None:
        if self._progress.confirmed_at > self._announced:
            self._announced = self._progress.confirmed_at
            await self._on_confirmed()

    async def _keep_beating(self) -> NoReturn:
        """A quiet watch may last longer than a task may be silent."""
        while True:
            await self._clock.sleep(STUCK_SECONDS / 2)
            if not self._relaying:
                self._task_health.beat()

    async def _back_off(self, part: str, error: Exception, backoff: Backoff) -> None:
        self._failing.add(part)
        self._task_health.report(error)
        backoff.record()
        await backoff.wait(asked_wait(error))

    def _works(self, part: str) -> None:
        self._failing.discard(part)
        if not self._failing:
            self._task_health.ok()


def _is_there(error: ApiError | UnreachableError) -> bool:
    return isinstance(error, ApiError) and error.status in _SERVER_IS_THERE


def _may_be_away(error: ApiError | UnreachableError) -> bool:
    """As opposed to surely away, which a refused connection shows."""
    return error.status in _SERVER_MAY_BE_AWAY if isinstance(error, ApiError) else not error.refused
