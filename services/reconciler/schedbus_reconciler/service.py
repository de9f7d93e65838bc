"""The reconciler service."""

from schedbus.control import Controller
from schedbus.control.manager import manage
from schedbus.runtime.health import Health
from schedbus.runtime.settings import Settings, resolve
from schedbus_reconciler import batchresource, broadcastjob, podgroup

CONTROLLERS = {
    each.CONTROLLER.name: each.CONTROLLER for each in (podgroup, batchresource, broadcastjob)
}


async def run(settings: Settings, health: Health) -> None:
    await manage(chosen_controllers(settings), settings, health)


def chosen_controllers(settings: Settings) -> list[Controller]:
    names = settings.controllers
    return [resolve("--controllers", name, CONTROLLERS, Controller) for name in names]
