"""The watcher service."""

import msgspec

from schedbus.bus.connection import Bus
from schedbus.bus.roster import Duty, Roster
from schedbus.bus.streams import Stream
from schedbus.kube import Api
from schedbus.runtime.health import Health
from schedbus.runtime.settings import Settings
from schedbus_watcher.reflector import Reflector


async def run(settings: Settings, health: Health) -> None:
    kinds = settings.chosen_kinds()
    patience = min(max(settings.stale_after, 5), 30)
    async with (
        Bus(settings, service=True) as bus,
        Api(settings.kubeconfig, settings.context, timeout=patience) as api,
    ):
        duties: dict[str, Duty] = {
            name: Reflector(kind, api, Stream(bus, name), settings).run
            for name, kind in kinds.items()
        }
        filters = msgspec.to_builtins(settings.filters) | {"kinds": sorted(kinds)}
        await Roster(bus, health, "watcher", filters).run(lambda: duties)
