"""One replica's workers for one controller: from keys in the queue to outcomes on the bus."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import NoReturn

import structlog

from schedbus.bus.connection import Bus
from schedbus.control.context import Context
from schedbus.control.controller import Controller, TerminalError
from schedbus.control.gathering import Gathering
from schedbus.model.errors import NotReadyError, SchedbusError, UnavailableError, describe
from schedbus.model.events import Outcome, Result
from schedbus.runtime import metrics
from schedbus.runtime.health import TaskHealth
from schedbus.runtime.tasks import run_all, stop, wait
from schedbus.store.queue import Lease, Queue
from schedbus.store.verdicts import Verdicts

log = structlog.get_logger()

RECONCILE_SECONDS = 300.0
_GATE_SECONDS = 0.25
_BRISK_SECONDS = 1.0
_MOST_ACTIONS = 200


@dataclass
class Workers:
    controller: Controller
    queue: Queue
    bus: Bus
    replica: str
    count: int
    new_context: Callable[[], Context]
    check_ready: Callable[[], Awaitable[object]]
    """Raises NotReadyError while the controller has to wait."""
    verdicts: Verdicts | None = None
    _running: dict[Lease, tuple[asyncio.Task[None], float]] = field(default_factory=dict)
    _settling: set[Lease] = field(default_factory=set)
    """Their reconcile is over: the lease may have ended while the outcome is still to go out."""
    _news: asyncio.Event = field(default_factory=asyncio.Event)
    _gathering: Gathering = field(default_factory=Gathering)
    _ready_until: float = 0.0

    async def run(self, task_health: TaskHealth) -> None:
        metrics.start_at_zero(self.controller.name)
        try:
            await run_all(self._dispatch(task_health), self._listen(), self._keep_leases())
        finally:
            unfinished = dict(self._running)
            await stop(*(task for task, _ in unfinished.values()))
            with suppress(UnavailableError):  # Their leases will run out instead.
                for lease in unfinished:
                    await self.queue.put_back(lease)

    async def _dispatch(self, task_health: TaskHealth) -> NoReturn:
        while True:
            try:
                await self._gate()
            except NotReadyError as error:
                task_health.report(NotReadyError(f"waiting, because {error}"))
                await asyncio.sleep(_GATE_SECONDS)
                continue
            pause = 1.0
            if room := free_workers(self.count, [lease.namespace for lease in self._running]):
                leases, next_timer = await self.queue.take(room, self._running, most=self.count)
                for lease in leases:
                    self._running[lease] = asyncio.create_task(self._work(lease)), time.monotonic()
                if next_timer is not None:
                    pause = min(pause, next_timer)
            task_health.ok()
            await wait(self._news, pause)

    async def _gate(self) -> None:
        """Only saves work: each read of the cache checks again."""
        if time.monotonic() > self._ready_until:
            await self.check_ready()
            self._ready_until = time.monotonic() + _GATE_SECONDS

    async def _listen(self) -> NoReturn:
        while True:
            if await self.queue.rung():
                self._news.set()

    async def _keep_leases(self) -> NoReturn:
        while True:
            await asyncio.sleep(min(self.queue.lease / 4, 1))
            for lease in await self.queue.renew(list(self._running)) if self._running else ():
                if lease in self._running and lease not in self._settling:
                    # Another worker may have the key by now, so write no more.
                    await stop(self._running[lease][0])
                    await self.queue.put_back(lease)
            await self._measure()

    async def _work(self, lease: Lease) -> None:
        names = (self.controller.name,) * 2
        metrics.queue_seconds.labels(*names).observe(lease.waited)
        try:
            with metrics.work_seconds.labels(*names).time():
                ctx = self.new_context()
                ending = await self._reconcile(lease.key, ctx)
                self._settling.add(lease)
                if isinstance(ending, NotReadyError):
                    self._ready_until = 0
                    await self.queue.put_back(lease, _GATE_SECONDS)
                else:
                    await self._gathering.join(self._brisk())
                    await self._settle(lease, ctx, ending)
        except UnavailableError as error:
            log.warning("could not record an outcome", key=lease.key, error=str(error))
        finally:
            del self._running[lease]
            self._settling.discard(lease)
            self._news.set()

    def _brisk(self) -> int:
        """How many keys are likely to end soon. Nobody should wait for one that is held up."""
        lately = time.monotonic() - _BRISK_SECONDS
        return sum(began > lately for _, began in self._running.values())

    async def _reconcile(self, key: str, ctx: Context) -> timedelta | Exception | None:
        try:
            with metrics.reconcile_seconds.labels(self.controller.name).time():
                async with asyncio.timeout(RECONCILE_SECONDS):
                    again = await self.controller.reconcile(key, ctx)
            if not isinstance(again, timedelta | None):
                raise TerminalError("a reconcile must return a timedelta or None")
        except Exception as error:
            if not isinstance(error, SchedbusError):
                log.exception("a reconcile crashed", controller=self.controller.name, key=key)
            return error
        return again

    async def _settle(
        self, lease: Lease, ctx: Context, ending: timedelta | Exception | None
    ) -> None:
        wishes = [*ctx.deadlines, *([ending] if isinstance(ending, timedelta) else [])]
        again = min(wishes).total_seconds() if wishes else None
        result: Result
        error = describe(ending)[:1000] if isinstance(ending, Exception) else None
        if self.verdicts and "skipped" not in ctx.remarks:
            exists = "gone" not in ctx.remarks
            if look := await self.verdicts.record(lease.key, ctx.api.writes, error, exists=exists):
                await self.queue.add([lease.key], after=look)
        if error is None:
            result = "success" if again is None else "requeue_after"
            delay = await self.queue.succeed(lease, again)
        elif isinstance(ending, TerminalError):
            result, delay = "terminal", await self.queue.give_up(lease, error)
        else:
            asked = getattr(ending, "retry_after", 0)
            result = "error"
            delay = await self.queue.fail(lease, error, at_least=asked, at_most=again)
        outcome = Outcome(
            v=1,
            cluster=self.bus.cluster,
            controller=self.controller.name,
            key=lease.key,
            result=result,
            actions=ctx.api.actions[:_MOST_ACTIONS],
            attempt=lease.attempt,
            error=error,
            delay=delay,
            dry_run=self.queue.dry_run,
            replica=self.replica,
            time=datetime.now(UTC),
        )
        _record(outcome)
        await self.bus.publish(self.bus.subjects.outcome(outcome.controller, result), outcome)

    async def _measure(self) -> None:
        name, status = self.controller.name, await self.queue.status(limit=0)
        metrics.queue_depth.labels(name, name, "0").set(status.ready - status.resync)
        metrics.queue_depth.labels(name, name, "-100").set(status.resync)
        metrics.queue_failing.labels(name).set(status.failing_count)
        spent = [time.monotonic() - since for _, since in self._running.values()]
        metrics.unfinished_seconds.labels(name, name).set(sum(spent))
        metrics.longest_seconds.labels(name, name).set(max(spent, default=0))


def free_workers(count: int, namespaces: Sequence[str]) -> int:
    """How many more keys may start, given the namespace of each that is running.

    A namespace may use all `count` workers, and one more is then there for the others. Keeping one
    of the `count` back instead would slow a cluster that has a single busy namespace. Whoever asks
    for one worker may rely on one key at a time, and gets no spare.
    """
    all_held_by_one = count > 1 and len(set(namespaces)) == 1 and len(namespaces) == count
    return 1 if all_held_by_one else max(count - len(namespaces), 0)


def _record(outcome: Outcome) -> None:
    name = outcome.controller
    metrics.reconciles.labels(name, "error" if outcome.error else outcome.result).inc()
    facts = {"controller": name, "key": outcome.key}
    if outcome.error:
        metrics.reconcile_errors.labels(name).inc()
        if outcome.result == "terminal":
            metrics.terminal_errors.labels(name).inc()
        else:
            metrics.queue_retries.labels(name, name).inc()
        log.warning("a reconcile failed", **facts, error=outcome.error, retry_in=outcome.delay)
    elif outcome.actions:
        actions = [f"{each.verb} {each.kind} {each.key}" for each in outcome.actions[:10]]
        log.info("reconciled", **facts, actions=actions, dry_run=outcome.dry_run)
