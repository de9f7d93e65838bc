"""The three services on the test servers, under a cluster name of the test's own."""

import asyncio
import os
import secrets
import sys
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from importlib import import_module

import msgspec
import pytest

from schedbus.bus.connection import Bus
from schedbus.bus.streams import Stream, streams_of
from schedbus.client import Client
from schedbus.control.manager import manage
from schedbus.control.status import gather_status
from schedbus.model.errors import NotReadyError
from schedbus.model.events import Outcome
from schedbus.runtime.health import Health
from schedbus.runtime.settings import Settings, variable
from schedbus.runtime.tasks import stop
from schedbus.store.connection import Store
from schedbus.store.memory import Memory
from schedbus.store.queue import Queue
from schedbus.store.reader import Cache
from schedbus_sandbox.process import Process
from tests.support.waiting import eventually

SCHEDBUS = [sys.executable, "-m", "schedbus_cli"]


@dataclass
class Running:
    """A service in the test's own event loop."""

    task: asyncio.Task
    health: Health

    async def stop(self):
        await stop(self.task)


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return msgspec.json.decode(self.out)


class Pipeline:
    """Keywords are fields of `Settings`. Those of the constructor hold for every service."""

    def __init__(self, kubeconfig, nats_url, redis_url, folder, **settings):
        self._given = {
            "cluster_name": f"t-{secrets.token_hex(4)}",
            "kubeconfig": str(kubeconfig),
            "nats_url": nats_url,
            "redis_url": redis_url,
            **settings,
        }
        self.settings = Settings(**self._given)
        self.cluster = self.settings.cluster_name
        self.folder = folder
        self.services = []
        self.processes = []
        self.bus = Bus(self.settings)
        self.store = Store(self.settings)
        self.client = Client(self.settings)
        self.cache = Cache(self.store, self.settings.stale_after)
        self._stack = AsyncExitStack()

    async def __aenter__(self):
        for each in (self.bus, self.store, self.client):
            await self._stack.enter_async_context(each)
        self.outcomes = await self.listen("reconcile.>", Outcome)
        return self

    async def __aexit__(self, *_):
        async with self._stack:
            await self.stop()
            if self.bus.connected:
                await self.forget()

    async def start(self, *controllers, **settings):
        """A watcher, a cache and, if controllers are named, a reconciler. Waits for the sync."""
        self.run("watcher", **settings)
        self.run("cache", **settings)
        if controllers:
            self.run("reconciler", *controllers, **settings)
        await self.synced()
        return self

    def run(self, service, *controllers, **settings):
        """One replica, in this process. A controller is a name or a `Controller`."""
        if "kubeconfig" in settings:
            settings["kubeconfig"] = str(settings["kubeconfig"])
        chosen, health = replace(self.settings, **settings), Health()
        module = import_module(f"schedbus_{service}.service")
        if controllers:
            found = [module.CONTROLLERS[c] if isinstance(c, str) else c for c in controllers]
            work = manage(found, chosen, health)
        else:
            work = module.run(chosen, health)
        self.services.append(Running(asyncio.create_task(work), health))
        return self.services[-1]

    def spawn(self, service, *arguments, **settings):
        """One replica as a process, which can be killed and frozen."""
        log = self.folder / f"{service}-{len(self.processes)}.log"
        command = [*SCHEDBUS, service, *arguments]
        self.processes.append(Process(service, command, log=log, env=self.env(**settings)))
        self.processes[-1].start()
        return self.processes[-1]

    async def command(self, *arguments, stdin=b"", **settings):
        """Run `schedbus ARGUMENTS` to its end."""
        pipe = asyncio.subprocess.PIPE
        child = await asyncio.create_subprocess_exec(
            *SCHEDBUS,
            *map(str, arguments),
            env=self.env(**settings),
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
        )
        try:
            out, err = await child.communicate(stdin)
        finally:
            if child.returncode is None:
                child.kill()
        return Finished(child.returncode, out.decode(), err.decode())

    def env(self, **settings):
        def text(value):
            return ",".join(value) if isinstance(value, tuple | list) else str(value)

        return os.environ | {variable(k): text(v) for k, v in (self._given | settings).items()}

    async def stop(self):
        for process in self.processes:
            process.kill()
        await stop(*(service.task for service in self.services))

    async def forget(self):
        """Drop the cluster's streams and keys."""
        for kind in await streams_of(self.bus):
            await Stream(self.bus, kind).delete()
        await self.store.drop_everything()

    async def status(self):
        return await gather_status(self.bus, self.store, self.settings.stale_after)

    async def synced(self):
        async def ready():
            status = await self.status()
            assert status.ready, ([(k.kind, k.state) for k in status.kinds], status.problems)

        await eventually(ready)

    async def listen(self, subject, shape=dict):
        """A list that fills with what is published on `schedbus.<cluster>.<subject>`."""
        heard = []

        def hear(_, data):
            heard.append(msgspec.json.decode(data, type=shape))

        listening = self.bus.subscription(self.bus.subjects.live(subject), hear)
        await self._stack.enter_async_context(listening)
        await self.bus.flush()
        return heard

    async def cached(self, kind, key, check=lambda obj: obj is not None):
        """Wait until the cached object, or None if there is none, passes `check`. Returns it."""
        found = []

        async def passes():
            try:
                found[:] = [await self.cache.get(kind, key)]
            except NotReadyError as error:
                raise AssertionError(error) from None
            assert check(found[0]), found[0]

        await eventually(passes)
        return found[0]

    def queue(self, controller, dry_run=False):
        return Queue(self.store, controller, dry_run=dry_run)

    def memory(self, controller, dry_run=False):
        return Memory(self.store, controller, dry_run=dry_run)

    async def idle(self, controller, dry_run=False):
        """Wait until no key waits or runs. Timers may remain, and so may events on their way."""

        async def empty():
            status = await self.queue(controller, dry_run).status()
            assert (status.ready, status.running) == (0, 0), status

        await eventually(empty)


@pytest.fixture
async def pipeline(empty_plane, nats_server, redis_server, tmp_path):
    """Nothing runs until `await pipeline.start(...)`, `pipeline.run(...)` or `.spawn(...)`."""
    async with Pipeline(
        empty_plane.kubeconfig, nats_server.url, redis_server.url, tmp_path
    ) as made:
        yield made
