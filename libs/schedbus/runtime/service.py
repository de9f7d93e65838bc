"""The life of a service's process, from its first log line to a signal."""

import asyncio
import gc
import signal
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack
from typing import Any

import structlog
import uvloop

from schedbus.runtime import logs
from schedbus.runtime.health import STUCK_SECONDS, Health
from schedbus.runtime.settings import Settings
from schedbus.runtime.tasks import run_all

log = structlog.get_logger()

Service = Callable[[Settings, Health], Coroutine[Any, Any, object]]


def serve(name: str, service: Service, settings: Settings) -> None:
    """Run until SIGTERM or SIGINT. An InputError means that a setting is wrong."""
    logs.configure(settings.log_level)
    # Our objects form no cycles, and the default collector would walk them all again and again.
    gc.freeze()
    gc.set_threshold(20_000, 10, 10)
    uvloop.run(_serve(name, service, settings))


async def _serve(name: str, service: Service, settings: Settings) -> None:
    signalled = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, signalled.set)
    # A quiet watch shows no sign of life for a good part of --stale-after.
    health = Health(stuck_after=max(STUCK_SECONDS, settings.stale_after))
    structlog.contextvars.bind_contextvars(service=name, replica=health.replica)
    async with AsyncExitStack() as stack:
        if settings.http:
            from schedbus.runtime.probes import listening

            await stack.enter_async_context(listening(settings.http, name, health))
        await run_all(service(settings, health), signalled.wait())
    log.info("stopped")
