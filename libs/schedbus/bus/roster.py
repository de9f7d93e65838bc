"""Leases, as a roster that replicas keep by announcing themselves to each other.

A lease only saves work: streams and Redis refuse a second writer by themselves. So the roster
needs no storage, and it still works while JetStream is full or without a leader.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, suppress
from typing import Any, NoReturn

import msgspec
import structlog

from schedbus.bus.connection import Bus
from schedbus.bus.duties import to_hold
from schedbus.bus.rollcall import ROLL_CALL, call_roll
from schedbus.model.errors import UNREADABLE, UnavailableError
from schedbus.model.status import Replica
from schedbus.runtime.health import Health, TaskHealth
from schedbus.runtime.tasks import run_all, stop, wait
from schedbus.runtime.version import VERSION

log = structlog.get_logger()

Duty = Callable[[TaskHealth], Awaitable[object]]

BEAT_SECONDS = 1.0
LEASE_SECONDS = 6.0


class Roster:
    def __init__(
        self, bus: Bus, health: Health, service: str, filters: Mapping[str, Any] | None = None
    ) -> None:
        self._bus = bus
        self._health = health
        self._subject = bus.subjects.control("replicas")
        self._me = Replica(
            v=1, id=health.replica, service=service, version=VERSION, filters=dict(filters or {})
        )
        self._peers: dict[tuple[str, str], tuple[Replica, float]] = {}
        self._held: dict[str, asyncio.Task[NoReturn]] = {}
        self._news = asyncio.Event()
        self._announced_at = 0.0
        self._echoed_at: float | None = None

    @property
    def replicas(self) -> list[Replica]:
        """The live replicas of every service, this one included."""
        return [self._me, *(replica for replica, _ in self._peers.values())]

    async def run(self, offers: Callable[[], Mapping[str, Duty]]) -> None:
        """Do a fair share of the duties on offer, and hand them over when cancelled."""
        self._health.ready[f"{self._bus.cluster}: NATS"] = lambda: self._bus.connected
        async with AsyncExitStack() as self._stack:
            await self._stack.enter_async_context(self._bus.subscription(self._subject, self._hear))
            self._answering = False
            try:
                await run_all(
                    self._health.keep_running(
                        self._bus.cluster,
                        "roster",
                        lambda task_health: self._take_part(offers, task_health),
                    ),
                    self._drop_lapsed(),
                )
            finally:
                await self._release(set(self._held))
                self._me.leaving = True
                with suppress(UnavailableError):
                    if self._bus.connected:
                        await self._announce()

    async def _take_part(
        self, offers: Callable[[], Mapping[str, Duty]], task_health: TaskHealth
    ) -> None:
        while True:
            if self._lapsed():
                await self._join()
            duties = offers()
            self._me.offers = tuple(duties)
            before = self._me.holds
            await self._hold(to_hold(self._me, self.replicas), duties)
            if self._me.holds != before or time.monotonic() >= self._announced_at + BEAT_SECONDS:
                await self._announce()
            task_health.ok()
            await wait(self._news, self._announced_at + BEAT_SECONDS - time.monotonic())

    def _lapsed(self) -> bool:
        return self._echoed_at is None or time.monotonic() > self._echoed_at + LEASE_SECONDS

    async def _drop_lapsed(self) -> None:
        """By the time we cannot hear ourselves, the others have given our duties away."""
        while True:
            await asyncio.sleep(BEAT_SECONDS)
            if self._lapsed():
                await self._release(set(self._held))

    async def _join(self) -> None:
        await self._release(set(self._held))
        self._peers.clear()
        for replica in await call_roll(self._bus):
            if (key := (replica.service, replica.id)) != (self._me.service, self._me.id):
                self._peers.setdefault(key, (replica, time.monotonic()))
        self._echoed_at, self._announced_at = time.monotonic(), 0.0
        # Not before: with no subscriber, the first replica learns at once that it is alone.
        if not self._answering:
            self._answering = True
            answering = self._bus.subscription(self._bus.subjects.control(ROLL_CALL), self._answer)
            await self._stack.enter_async_context(answering)

    async def _hold(self, wanted: set[str], duties: Mapping[str, Duty]) -> None:
        for task in self._held.values():
            if task.done() and not task.cancelled():
                task.result()  # Only a wrong setting ends a duty, and that ends the service.
        await self._release(self._held.keys() - wanted)
        if new := [name for name in duties if name in wanted and name not in self._held]:
            log.info("taking duties", duties=new)
        for name in new:
            work = self._health.keep_running(self._bus.cluster, name, duties[name])
            self._held[name] = asyncio.create_task(work)
            self._held[name].add_done_callback(lambda _: self._news.set())
        self._me.holds = tuple(self._held)

    async def _release(self, names: set[str]) -> None:
        if names:
            log.info("releasing duties", duties=sorted(names))
            await stop(*(self._held[name] for name in names))
            self._held = {name: task for name, task in self._held.items() if not task.done()}
            self._me.holds = tuple(self._held)

    async def _announce(self) -> None:
        self._me.problems = self._health.problems(self._bus.cluster)
        self._announced_at = time.monotonic()
        await self._bus.publish(self._subject, self._me)

    def _hear(self, _: str, data: bytes) -> None:
        try:
            replica = msgspec.json.decode(data, type=Replica)
        except UNREADABLE:
            return
        key, now = (replica.service, replica.id), time.monotonic()
        if key == (self._me.service, self._me.id):
            if self._lapsed():
                return
            # Peers expire only now. Our echo shows that we have read all that came before it,
            # so a stall of our own never makes them look dead.
            self._echoed_at = now
            limit = self._announced_at - LEASE_SECONDS
            self._peers = {key: peer for key, peer in self._peers.items() if peer[1] > limit}
        elif replica.leaving:
            self._peers.pop(key, None)
        else:
            if key not in self._peers:
                self._announced_at -= BEAT_SECONDS  # Introduce ourselves at once.
            self._peers[key] = (replica, now)
        self._news.set()

    def _answer(self, _subject: str, _data: bytes) -> bytes | None:
        return None if self._lapsed() else msgspec.json.encode(self.replicas)
