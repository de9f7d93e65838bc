"""One replica's duty: it explains all waiting work over and over, for a subject and the metrics."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NoReturn

from schedbus.bus.connection import Bus
from schedbus.model.abridge import encode_within
from schedbus.model.errors import NotReadyError
from schedbus.model.usage import GpuSupply
from schedbus.model.waiting import CAUSE_CODES, Cause, CauseChange, PendingQuery, WaitingItem
from schedbus.runtime import metrics
from schedbus.runtime.health import TaskHealth
from schedbus.runtime.metrics import Readings
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.solve.estimate import Cluster
from schedbus.scheduling.solve.explain.questions import MAX_LIMIT, pending
from schedbus.scheduling.usage.gpus import devices_of, gpu_supplies
from schedbus_cache.solving import Solver

Key = tuple[str, str, str]

MOST_QUEUES = 20
OTHER_QUEUES = "<other>"
_REST = 9
"""So many times as long as a round took, which keeps a large backlog to a tenth of a core."""
_GPU_STATES = ("held", "free", "stranded", "unavailable")


class BacklogReporter:
    def __init__(self, solver: Solver, bus: Bus, interval: float, *, with_gpus: bool) -> None:
        self._solver, self._bus, self._interval = solver, bus, interval
        self._with_gpus = with_gpus
        self._items: Sequence[WaitingItem] | None = None
        """None while we cannot tell, so that no series claims that nothing waits."""
        self._gpus: Sequence[GpuSupply] = ()

    async def run(self, task_health: TaskHealth) -> NoReturn:
        announced: dict[Key, WaitingItem] = {}
        self._items, self._gpus = None, ()
        with (
            metrics.waiting_work.read_from(lambda: self._each(len)),
            metrics.waiting_pods.read_from(lambda: self._each(_pods)),
            metrics.waiting_oldest.read_from(lambda: self._each(_longest_wait)),
            metrics.gpus.read_from(self._gpu_readings),
        ):
            while True:
                began = time.monotonic()
                await self._look(task_health)
                if self._items is not None:
                    now = {(each.namespace, each.kind, each.name): each for each in self._items}
                    await self._announce(list(changes(self._bus.cluster, announced, now)))
                    announced = now
                task_health.ok()
                await asyncio.sleep(
                    min(max(self._interval, _REST * (time.monotonic() - began)), 60)
                )

    async def _look(self, task_health: TaskHealth) -> None:
        items: list[WaitingItem] = []
        after: str | None = ""
        try:
            while after is not None:
                # Each page finds all waiting work anew, so the fewer the better.
                page = await self._solver.solve(pending, PendingQuery(after=after, limit=MAX_LIMIT))
                items, after = items + page.items, page.next
                task_health.beat()
            self._items = items
        except NotReadyError:
            self._items = None
        try:
            if self._with_gpus:
                self._gpus = await self._solver.solve(_gpus, _GpuQuery())
        except NotReadyError:
            self._gpus = ()

    async def _announce(self, news: Sequence[CauseChange]) -> None:
        if news:
            subjects, max_bytes = self._bus.subjects, (await self._bus.client()).max_payload
            await self._bus.publish_all(
                (subjects.waiting(e.code, e.namespace, e.name), encode_within(e, max_bytes))
                for e in news
            )

    def _each(self, measure: Callable[[list[WaitingItem]], float]) -> Readings:
        groups = {} if self._items is None else by_cause_and_queue(self._items)
        return {(self._bus.cluster, *labels): measure(items) for labels, items in groups.items()}

    def _gpu_readings(self) -> Readings:
        return {
            (self._bus.cluster, each.resource, state): getattr(each, state)
            for each in self._gpus
            for state in _GPU_STATES
        }


def changes(
    cluster: str, before: Mapping[Key, WaitingItem], now: Mapping[Key, WaitingItem]
) -> Iterator[CauseChange]:
    """A cause whose numbers move is the same cause."""
    for key, item in {**before, **now}.items():
        previous = before[key].cause.code if key in before else ""
        cause: Cause | None = item.cause if key in now else None
        if not cause or cause.code != previous:
            yield CauseChange(
                v=1,
                cluster=cluster,
                kind=item.kind,
                namespace=item.namespace,
                name=item.name,
                queue=item.queue,
                cause=cause,
                previous=previous,
                time=datetime.now(UTC),
            )


def by_cause_and_queue(items: Sequence[WaitingItem]) -> dict[tuple[str, str], list[WaitingItem]]:
    """Users name queues, so only the fullest get a label of their own."""
    sizes = Counter(each.queue for each in items if each.queue)
    named = {"", *(name for name, _ in sizes.most_common(MOST_QUEUES))}
    groups: dict[tuple[str, str], list[WaitingItem]] = {(code, ""): [] for code in CAUSE_CODES}
    for each in items:
        queue = each.queue[:63] if each.queue in named else OTHER_QUEUES
        groups.setdefault((each.cause.code, queue), []).append(each)
    return groups


def _pods(items: Sequence[WaitingItem]) -> int:
    return sum(each.pods for each in items)


def _longest_wait(items: Sequence[WaitingItem]) -> float:
    now = datetime.now(UTC)
    return max([0, *((now - each.since).total_seconds() for each in items if each.since)])


@dataclass
class _GpuQuery:
    allow_stale: bool = False


def _gpus(_: _GpuQuery, cluster: Cluster, budget: Budget) -> list[GpuSupply]:
    cycle = cluster.cycle(budget)
    return gpu_supplies(cycle, devices_of(cycle))
