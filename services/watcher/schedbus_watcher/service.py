"""The watcher service."""

from functools import partial
from typing import Any

import msgspec

from schedbus.bus.connection import Bus
from schedbus.bus.roster import Duty, Roster
from schedbus.bus.storage import Storage
from schedbus.bus.streams import Stream, streams_of
from schedbus.kinds import Kind
from schedbus.kube import Api
from schedbus.runtime.health import Health
from schedbus.runtime.patrol import Patrol
from schedbus.runtime.settings import Settings
from schedbus.runtime.tasks import run_all
from schedbus_watcher.publisher import PublishOptions, Streams, open_publisher
from schedbus_watcher.reflector import Reflector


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
        duties: dict[str, Duty] = {
            name: reflector_of(kind, api, bus, settings, patrol, storage).run
            for name, kind in kinds.items()
        }
        filters = msgspec.to_builtins(settings.filters) | {"kinds": sorted(kinds)}
        filters["colocationConfig"] = settings.colocation_config
        await run_all(
            Roster(bus, health, "watcher", filters).run(lambda: duties),
            health.keep_running(bus.cluster, "patrol", patrol.run),
        )


def reflector_of(
    kind: Kind[Any],
    api: Api,
    bus: Bus,
    settings: Settings,
    patrol: Patrol[Streams],
    storage: Storage | None = None,
) -> Reflector[Any]:
    stream = Stream(bus, kind.name, storage)
    begin_turn = partial(open_publisher, stream, kind, PublishOptions.of(settings))
    return Reflector(kind, api, stream, begin_turn, patrol, settings.stale_after)
