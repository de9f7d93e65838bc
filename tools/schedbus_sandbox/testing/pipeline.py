"""The three services in a test's own event loop, under a cluster name of its own."""

import asyncio
import secrets
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

import msgspec

from schedbus.bus.connection import Bus
from schedbus.bus.history import History
from schedbus.bus.streams import Stream, streams_of
from schedbus.client import Client
from schedbus.control import Controller
from schedbus.control.manager import manage
from schedbus.kinds import Kind
from schedbus.model.errors import NotReadyError
from schedbus.model.events import Outcome
from schedbus.model.meta import Object
from schedbus.model.status import Status
from schedbus.runtime.health import Health
from schedbus.runtime.settings import Settings, resolve
from schedbus.runtime.tasks import run_all, stop
from schedbus.status import gather_status
from schedbus.store.connection import Store
from schedbus.store.memory import Memory
from schedbus.store.queue import Queue
from schedbus.store.reader import Cache
from schedbus_sandbox.testing.waiting import eventually

T = TypeVar("T", bound=Object)


@dataclass
class Running:
    """One replica of a service."""

    task: asyncio.Task[object]
    health: Health

    async def stop(self) -> None:
        await stop(self.task)


class Pipeline:
    """Keywords are fields of `Settings`. Those of the constructor hold for every service."""

    def __init__(
        self, kubeconfig: str | Path, nats_url: str, redis_url: str, **settings: Any
    ) -> None:
        self._given = {
            "cluster_name": f"t-{secrets.token_hex(4)}",
            "kubeconfig": str(kubeconfig),
            "nats_url": nats_url,
            "redis_url": redis_url,
            **settings,
        }
        self.settings = Settings(**self._given)
        self.cluster = self.settings.cluster_name
        self.services: list[Running] = []
        self.bus = Bus(self.settings)
        self.store = Store(self.settings)
        self.client = Client(self.settings)
        self.cache = Cache(self.store, self.settings.stale_after)
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        await self._stack.enter_async_context(self.bus)
        await self._stack.enter_async_context(self.store)
        await self._stack.enter_async_context(self.client)
        self.outcomes: list[Outcome] = await self.listen("reconcile.>", Outcome)
        return self

    async def __aexit__(self, *_: object) -> None:
        async with self._stack:
            await self.stop()
            if self.bus.connected:
                await self.forget()

    async def start(self, *controllers: Controller | str, **settings: Any) -> Self:
        """A watcher, a cache and, if controllers are given, a reconciler. Waits for the sync."""
        started = [self.run("watcher", **settings), self.run("cache", **settings)]
        if controllers:
            started.append(self.run("reconciler", *controllers, **settings))
        await run_all(self.synced(), *(_ending(each.task) for each in started))
        return self

    def run(
        self,
        service: Literal["watcher", "cache", "reconciler"],
        *controllers: Controller | str,
        **settings: Any,
    ) -> Running:
        """One more replica. A controller is a `Controller`, or a name as in `--controllers`."""
        if "kubeconfig" in settings:
            settings["kubeconfig"] = str(settings["kubeconfig"])
        chosen, health = replace(self.settings, **settings), Health()
        module = import_module(f"schedbus_{service}.service")
        work: Coroutine[Any, Any, object]
        if controllers:
            found = [
                resolve("controllers", c, module.CONTROLLERS, Controller)
                if isinstance(c, str)
                else c
                for c in controllers
            ]
            work = manage(found, chosen, health)
        else:
            work = module.run(chosen, health)
        self.services.append(Running(asyncio.create_task(work), health))
        return self.services[-1]

    async def stop(self) -> None:
        await stop(*(service.task for service in self.services))

    async def forget(self) -> None:
        """Drop the cluster's streams and keys."""
        for kind in await streams_of(self.bus):
            await Stream(self.bus, kind).delete()
        await History(self.bus).drop()
        await self.store.drop_everything()

    async def status(self) -> Status:
        return await gather_status(self.bus, self.store, self.settings.stale_after)

    async def synced(self) -> None:
        async def ready() -> None:
            status = await self.status()
            assert status.ready, ([(k.kind, k.state) for k in status.kinds], status.problems)

        await eventually(ready)

    async def listen(self, subject: str, shape: type[Any] = dict) -> list[Any]:
        """A list that fills with what is published on `schedbus.<cluster>.<subject>`."""
        heard: list[Any] = []

        def hear(_: str, data: bytes) -> None:
            heard.append(msgspec.json.decode(data, type=shape))

        listening = self.bus.subscription(self.bus.subjects.live(subject), hear)
        await self._stack.enter_async_context(listening)
        await self.bus.flush()
        return heard

    async def cached(
        self,
        kind: Kind[T],
        key: str,
        check: Callable[[T | None], object] = lambda obj: obj is not None,
    ) -> T | None:
        """Wait until the cached object, or None if there is none, passes `check`. Returns it."""
        found: list[T | None] = []

        async def passes() -> None:
            try:
                found[:] = [await self.cache.get(kind, key)]
            except NotReadyError as error:
                raise AssertionError(error) from None
            assert check(found[0]), found[0]

        await eventually(passes)
        return found[0]

    def queue(self, controller: str, dry_run: bool = False) -> Queue:
        return Queue(self.store, controller, dry_run=dry_run)

    def memory(self, controller: str, dry_run: bool = False) -> Memory:
        return Memory(self.store, controller, dry_run=dry_run)

    async def idle(self, controller: str, dry_run: bool = False) -> None:
        """Wait until no key waits or runs. Timers may remain, and so may events on their way."""

        async def empty() -> None:
            status = await self.queue(controller, dry_run).status()
            assert (status.ready, status.running) == (0, 0), status

        await eventually(empty)


async def _ending(task: asyncio.Task[object]) -> None:
    """A wrong setting ends a service, and its error says more than a timeout would."""
    await asyncio.wait([task])
    task.result()
