"""The three services in this process, on a NATS and a Redis of their own."""

from dataclasses import replace

import structlog

from schedbus.runtime.health import Health
from schedbus.runtime.settings import Settings
from schedbus_cache import service as cache
from schedbus_reconciler import service as reconciler
from schedbus_sandbox.brokers import NatsServer, RedisServer
from schedbus_sandbox.supervisor import Supervisor
from schedbus_watcher import service as watcher

PROGRAMS = ("nats-server", "redis-server")
HISTORY_SECONDS = 3600.0


async def start_services(supervisor: Supervisor, settings: Settings) -> Settings:
    """Returns `settings` with the new servers in them. Without controllers, no reconciler runs."""
    nats, redis = NatsServer(supervisor.folder / "nats"), RedisServer(supervisor.folder / "redis")
    await supervisor.start(nats, redis)
    settings = replace(
        settings,
        nats_url=nats.url,
        nats_creds=None,
        nats_ca=None,
        nats_cert=None,
        nats_key=None,
        stream_replicas=1,
        redis_url=redis.url,
    )
    services = {"watcher": watcher.run, "cache": cache.run}
    if settings.controllers:
        services["reconciler"] = reconciler.run
    for name, run in services.items():
        with structlog.contextvars.bound_contextvars(service=name):
            supervisor.run(name, run(settings, Health()))
    return settings
