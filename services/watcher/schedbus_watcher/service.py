"""The watcher service."""

import asyncio
from functools import partial
from typing import Any, NoReturn

import msgspec

from schedbus.bus.connection import Bus
from schedbus.bus.history import History
from schedbus.bus.roster import Duty, Roster
from schedbus.bus.storage import Storage
from schedbus.bus.streams import Stream, streams_of
from schedbus.kinds import Kind
from schedbus.kube import Api
from schedbus.model.errors import UNREADABLE, SchedbusError
from schedbus.runtime.health import Health
from schedbus.runtime.patrol import Patrol
from schedbus.runtime.settings import Settings
from schedbus.runtime.tasks import run_all
from schedbus_watcher.deputy import Deputy
from schedbus_watcher.pace import Pace
from schedbus_watcher.position import recipe_of
from schedbus_watcher.publisher import PublishOptions, Streams, open_publisher
from schedbus_watcher.reflector import Reflector
from schedbus_watcher.replay import Replay
from schedbus_watcher.standby import Standby
from schedbus_watcher.witness import Witness


async def run(settings: Settings, health: Health) -> None:
    kinds = settings.chosen_kinds()
    storage = Storage(kinds, settings.stream_max_bytes)
    # By default this outlasts the 15 s for which Priority and Fairness may queue a request.
    patience = min(max(settings.stale_after, 5), 30)
    async with (
        Bus(settings, service=True) as bus,
        Api(settings.kubeconfig, settings.context, timeout=patience) as api,
    ):
        patrol: Patrol[Streams] = Patrol(partial(streams_of, bus), settings.marker_interval)
        pace = Pace()
        reflectors = {
            name: reflector_of(kind, api, bus, settings, patrol, storage, pace)
            for name, kind in kinds.items()
        }
        duties: dict[str, Duty] = {name: each.run for name, each in reflectors.items()}
        filters = msgspec.to_builtins(settings.filters) | {"kinds": sorted(kinds)}
        filters["colocationConfig"] = settings.colocation_config
        roster = Roster(bus, health, "watcher", filters)
        deputy = Deputy(reflectors, roster, Witness(api, kinds, settings.stale_after), bus)
        health.ready[f"{bus.cluster}: standby"] = deputy.is_ready
        limits = settings.history, settings.history_max_bytes, settings.stream_replicas
        keep_history = partial(History(bus).keep, *limits, settings.marker_interval)
        await run_all(
            *(
                [health.keep_running(bus.cluster, "history", keep_history)]
                if settings.history
                else []
            ),
            roster.run(lambda: deputy.offering(duties)),
            deputy.run(settings.marker_interval),
            _announce_version(api, roster),
            health.keep_running(bus.cluster, "patrol", patrol.run),
        )


async def _announce_version(api: Api, roster: Roster) -> NoReturn:
    """Again and again, since a cluster is upgraded under a running watcher."""
    while True:
        try:
            about = await api.call("GET", "/version")
        except (SchedbusError, *UNREADABLE):
            await asyncio.sleep(10)  # The kinds' own tasks say what is wrong with the server.
        else:
            roster.set_kubernetes_version(str(about.get("gitVersion", ""))[:63])
            await asyncio.sleep(300)


def reflector_of(
    kind: Kind[Any],
    api: Api,
    bus: Bus,
    settings: Settings,
    patrol: Patrol[Streams],
    storage: Storage | None = None,
    pace: Pace | None = None,
) -> Reflector[Any]:
    stream = Stream(bus, kind.name, storage)
    begin_turn = partial(open_publisher, stream, kind, PublishOptions.of(settings))
    standby = Standby(stream, partial(Replay, bus.subjects, kind, settings.filters), patrol)
    recipe = recipe_of(kind, settings.filters)
    stale_after, pace = settings.stale_after, pace or Pace()
    return Reflector(kind, api, stream, begin_turn, patrol, stale_after, recipe, standby, pace=pace)
