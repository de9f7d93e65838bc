"""Leases, as a roster that replicas keep by announcing themselves to each other.

A lease only saves work: streams and Redis refuse a second writer by themselves. So the roster
needs no storage, and it still works while JetStream is full or without a leader.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, suppress
from typing import Any, NoReturn

import msgspec
import structlog

from schedbus.bus.connection import Bus
from schedbus.bus.duties import to_hold
from schedbus.bus.membership import BEAT_SECONDS, Membership
from schedbus.bus.rollcall import ROLL_CALL, call_roll
from schedbus.model.errors import UNREADABLE, UnavailableError
from schedbus.model.status import Replica
from schedbus.runtime.clock import SYSTEM_CLOCK, Clock
from schedbus.runtime.health import Health, TaskHealth
from schedbus.runtime.tasks import run_all, stop
from schedbus.runtime.version import VERSION

log = structlog.get_logger()

Duty = Callable[[TaskHealth], Awaitable[object]]

_decode_replica = msgspec.json.Decoder(Replica).decode


class Roster:
    def __init__(
        self,
        bus: Bus,
        health: Health,
        service: str,
        filters: Mapping[str, Any] | None = None,
        clock: Clock = SYSTEM_CLOCK,
    ) -> None:
        self._bus = bus
        self._health = health
        self._subject = bus.subjects.control("replicas")
        self._me = Replica(
            v=1, id=health.replica, service=service, version=VERSION, filters=dict(filters or {})
        )
        self._clock = clock
        self._members = Membership(self._me)
        self._held: dict[str, asyncio.Task[NoReturn]] = {}
        self._news = asyncio.Event()

    @property
    def replicas(self) -> list[Replica]:
        """The live replicas of every service, this one included."""
        return self._members.replicas

    @property
    def peers(self) -> list[Replica]:
        return [each for each in self.replicas if each is not self._me]

    @property
    def holds(self) -> tuple[str, ...]:
        return self._me.holds

    def set_kubernetes_version(self, version: str) -> None:
        self._me.kubernetes_version = version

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
            if self._me.holds != before or self._until_beat() <= 0:
                await self._announce()
            task_health.ok()
            await self._clock.wait(self._news, self._until_beat())

    def _until_beat(self) -> float:
        return max(self._members.announce_at - self._clock.monotonic(), 0)

    def _lapsed(self) -> bool:
        return self._members.lapsed(self._clock.monotonic())

    async def _drop_lapsed(self) -> None:
        """Apart from `_take_part`, which may be waiting for NATS just then."""
        while True:
            await self._clock.sleep(BEAT_SECONDS)
            if self._lapsed():
                await self._release(set(self._held))

    async def _join(self) -> None:
        await self._release(set(self._held))
        self._members.forget_peers()
        self._members.joined(await call_roll(self._bus), self._clock.monotonic())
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
        self._members.announced(self._clock.monotonic())
        await self._bus.publish(self._subject, self._me)

    def _hear(self, _: str, data: bytes) -> None:
        try:
            replica = _decode_replica(data)
        except UNREADABLE:
            return
        before = self.replicas
        self._members.heard(replica, self._clock.monotonic())
        if self.replicas != before:  # Most announcements repeat the last.
            self._news.set()

    def _answer(self, _subject: str, _data: bytes) -> bytes | None:
        return None if self._lapsed() else msgspec.json.encode(self.replicas)
