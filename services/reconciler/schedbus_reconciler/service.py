"""The reconciler service: all that other packages may import of it."""

from collections.abc import Iterable

from schedbus.control import Controller
from schedbus.control.manager import manage
from schedbus.runtime.health import Health
from schedbus.runtime.settings import Settings, resolve
from schedbus_reconciler import batchresource, broadcastjob, podgroup

CONTROLLERS = {
    each.CONTROLLER.name: each.CONTROLLER for each in (podgroup, batchresource, broadcastjob)
}


async def run(settings: Settings, health: Health) -> None:
    await manage(chosen_controllers(settings.controllers), settings, health)


def chosen_controllers(names: Iterable[str]) -> list[Controller]:
    return [resolve("--controllers", name, CONTROLLERS, Controller) for name in names]
