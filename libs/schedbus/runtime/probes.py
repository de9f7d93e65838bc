"""`--http`: probes and metrics. They share the service's event loop, so a blocked one fails too."""

import logging
import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from schedbus.model.errors import InputError
from schedbus.runtime import metrics
from schedbus.runtime.health import Health
from schedbus.runtime.version import VERSION

log = structlog.get_logger()


@asynccontextmanager
async def listening(address: tuple[str, int], service: str, health: Health) -> AsyncIterator[None]:
    """Serve `/healthz`, `/readyz` and `/metrics` for the length of the block."""
    app = web.Application()
    app.router.add_get("/healthz", _probe("stuck", health.stuck))
    app.router.add_get("/readyz", _probe("waiting for", health.awaited))
    app.router.add_get("/metrics", _scrape)
    runner = web.AppRunner(app, access_log=None, logger=_quiet(), shutdown_timeout=1)
    await runner.setup()
    try:
        await _bind(runner, *address)
        log.info("serving probes and metrics", port=runner.addresses[0][1])
        with (
            metrics.build.read_from(lambda: {(service, VERSION): 1}),
            metrics.task_failing.read_from(health.failing),
        ):
            yield
    finally:
        await runner.cleanup()


async def _bind(runner: web.AppRunner, host: str, port: int) -> None:
    try:
        await web.TCPSite(runner, host or None, port).start()
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number) if number > 0 else "no such host"
        raise InputError(f"--http: cannot listen on {host}:{port}: {cause}") from None


def _probe(label: str, faults: Callable[[], Sequence[str]]) -> Handler:
    async def answer(_: web.Request) -> web.Response:
        if found := faults():
            return web.Response(status=503, text="".join(f"{label} {each}\n" for each in found))
        return web.Response(text="ok\n")

    return answer


async def _scrape(_: web.Request) -> web.Response:
    return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})


def _quiet() -> logging.Logger:
    """aiohttp would print a traceback among our JSON lines for each request that is not HTTP."""
    logger = logging.getLogger(__name__)
    logger.setLevel(logging.CRITICAL)
    return logger
