"""Puts controllers to work as one replica among any number."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from schedbus.bus.connection import Bus
from schedbus.bus.rollcall import is_unwatched
from schedbus.bus.roster import Duty, Roster
from schedbus.bus.streams import Stream, check_cluster
from schedbus.control.context import Context
from schedbus.control.controller import Controller
from schedbus.control.first_pass import show_pulse
from schedbus.control.waker import Waker
from schedbus.control.workers import Workers
from schedbus.control.writer import Writer
from schedbus.kube import Api
from schedbus.model.errors import InputError
from schedbus.model.koordinator import BATCH_CONTROLLER
from schedbus.runtime.health import Health
from schedbus.runtime.settings import Settings
from schedbus.runtime.tasks import run_all
from schedbus.store.connection import Store
from schedbus.store.memory import Memory, scope
from schedbus.store.queue import Queue
from schedbus.store.reader import Cache, checkpoints
from schedbus.store.throttle import Throttle
from schedbus.store.verdicts import Verdicts


async def manage(controllers: Sequence[Controller], settings: Settings, health: Health) -> None:
    """Run until cancelled. Workers run on every replica, and each trigger on one."""
    names = [controller.name for controller in controllers]
    if not names or len(set(names)) < len(names):
        raise InputError("--controllers: name at least one controller, and none twice")
    async with (
        Bus(settings, service=True) as bus,
        Store(settings) as store,
        Api(settings.kubeconfig, settings.context) as api,
    ):
        filters: dict[str, object] = {"schedulerName": settings.filters.scheduler_name}
        if BATCH_CONTROLLER in names:
            filters["colocationConfig"] = settings.colocation_config
        roster = Roster(bus, health, "reconciler", filters)
        health.ready[f"{bus.cluster}: Redis"] = lambda: store.reachable
        limit = (settings.kube_api_qps, settings.kube_api_burst)
        throttle = Throttle(store, *limit, dry_run=settings.dry_run)
        shared = _Shared(settings, bus, store, api, throttle)
        parts = [
            _Parts(each, shared, lambda kind: is_unwatched(kind, roster.replicas))
            for each in controllers
        ]
        duties = {name: duty for each in parts for name, duty in each.wakers().items()}
        await run_all(
            roster.run(lambda: duties),
            *(
                health.keep_running(bus.cluster, name, task)
                for each in parts
                for name, task in each.tasks(health.replica).items()
            ),
        )


@dataclass
class _Shared:
    settings: Settings
    bus: Bus
    store: Store
    api: Api
    throttle: Throttle
    cluster_uid: str = ""


class _Parts:
    """All that one controller runs on."""

    def __init__(
        self, controller: Controller, shared: _Shared, unwatched: Callable[[str], bool]
    ) -> None:
        settings, store, dry_run = shared.settings, shared.store, shared.settings.dry_run
        self.name = scope(controller.name, dry_run)
        self._controller = controller
        self._shared = shared
        self._queue = Queue(store, controller.name, dry_run=dry_run, lease=settings.key_lease)
        self._memory = Memory(store, controller.name, dry_run=dry_run)
        self._verdicts = Verdicts(store, controller.name) if dry_run else None
        self._cache = Cache(
            store, settings.stale_after, optional=controller.optional, unwatched=unwatched
        )

    def wakers(self) -> dict[str, Duty]:
        triggers = self._controller.triggers
        return {
            f"{self.name}/{kind.name}": Waker(
                kind,
                [trigger for trigger in triggers if trigger.kind is kind],
                Stream(self._shared.bus, kind.name),
                self._cache,
                self._queue,
                self._remembered_keys,
                self._shared.settings.resync,
                self._shared.settings.marker_interval,
                verdicts=self._verdicts,
            ).run
            for kind in dict.fromkeys(trigger.kind for trigger in triggers)
        }

    def tasks(self, replica: str) -> dict[str, Duty]:
        """What every replica runs."""
        settings, verdicts = self._shared.settings, self._verdicts
        workers = Workers(
            self._controller,
            self._queue,
            self._shared.bus,
            replica,
            settings.workers,
            self._context,
            self._check_ready,
            verdicts,
        )
        tasks: dict[str, Duty] = {self.name: workers.run}
        if verdicts:
            pulse = partial(show_pulse, verdicts, self._check_ready, settings.resync)
            tasks[f"{self.name}/pulse"] = pulse
        return tasks

    def _context(self) -> Context:
        shared = self._shared
        writer = Writer(shared.api, shared.throttle, dry_run=shared.settings.dry_run)
        return Context(self._cache, writer, self._memory, shared.settings)

    async def _remembered_keys(self) -> Iterable[str]:
        remembered = self._controller.remembered_keys
        keys = list(await remembered(self._context())) if remembered else []
        return keys + await self._verdicts.unsettled_keys() if self._verdicts else keys

    async def _check_ready(self) -> list[str]:
        """Returns the kinds of its triggers, but for those that count as empty."""
        shared = self._shared
        if not shared.cluster_uid:
            await shared.store.check_eviction()
            shared.cluster_uid = await shared.api.cluster_uid()
        stored = await checkpoints(shared.store)
        usable = []
        for kind in self._controller.kinds:
            if self._cache.usable(kind, checkpoint := stored.get(kind.name)) and checkpoint:
                check_cluster(shared.bus.cluster, checkpoint.cluster_uid, shared.cluster_uid)
                usable.append(kind)
        return [each.kind.name for each in self._controller.triggers if each.kind in usable]
