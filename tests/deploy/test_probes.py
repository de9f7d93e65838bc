import asyncio
import json
import socket

import pytest

from schedbus.model.errors import InputError, UnavailableError
from schedbus.runtime.health import Health
from schedbus.runtime.probes import listening
from schedbus.runtime.tasks import stop
from schedbus_sandbox.brokers import NatsServer, RedisServer
from schedbus_sandbox.ports import LOOPBACK
from tests.deploy.scraping import Listener
from tests.support.pipeline import Pipeline
from tests.support.waiting import eventually


async def test_a_stuck_task_fails_liveness_and_a_failing_one_does_not():
    health, http, freed = Health(stuck_after=0.2), Listener(), asyncio.Event()

    async def stuck(task_health):
        await freed.wait()
        await failing(task_health)

    async def failing(task_health):
        while True:
            task_health.report(UnavailableError("it is away"))
            await asyncio.sleep(0.01)

    tasks = [asyncio.create_task(health.keep_running("c", t.__name__, t)) for t in (stuck, failing)]
    async with listening((LOOPBACK, http.port), "cache", health):
        await eventually(lambda: http.says("/healthz", 503, "stuck c: stuck"))
        await http.shows("schedbus_task_failing", 1, task="failing")
        await http.shows("schedbus_task_failing", 0, task="stuck")
        freed.set()
        await eventually(lambda: http.says("/healthz", 200))
        await stop(*tasks)
        await http.shows("schedbus_task_failing", None)


async def test_a_service_is_not_ready_before_it_has_started():
    http = Listener()
    async with listening((LOOPBACK, http.port), "cache", Health()):
        await http.says("/readyz", 503, "the service to start")


async def test_a_port_in_use_is_a_usage_error():
    refused = pytest.raises(InputError, match=r"--http: cannot listen .* already in use")
    with socket.create_server((LOOPBACK, 0)) as taken, refused:
        async with listening(taken.getsockname(), "cache", Health()):
            pass


async def test_a_standby_is_ready(pipeline):
    pipeline.run("watcher", kinds=("node",))
    await eventually(lambda: holders(pipeline))
    standby, http = pipeline.run("watcher", kinds=("node",)), Listener()

    async with listening((LOOPBACK, http.port), "watcher", standby.health):
        await eventually(lambda: http.says("/readyz", 200))
    assert standby.health.replica not in await holders(pipeline)


async def holders(pipeline):
    return [each.id for each in (await pipeline.status()).replicas if each.holds]


async def test_a_server_that_is_away_costs_readiness_and_not_life(plane, tmp_path):
    http = Listener()
    with NatsServer(tmp_path / "nats") as nats, RedisServer(tmp_path / "redis") as redis:
        async with Pipeline(plane.kubeconfig, nats.url, redis.url, tmp_path) as pipeline:
            cache = pipeline.spawn("cache", "--http", http.address)
            await eventually(lambda: http.says("/readyz", 200))
            for name, server in {"NATS": nats, "Redis": redis}.items():
                server.kill()
                await eventually(lambda name=name: http.says("/readyz", 503, name))
                await http.says("/healthz", 200)
                await http.shows("schedbus_kind_state", 1, kind="pod", state="syncing")
                server.start()
                await eventually(lambda: http.says("/readyz", 200))

            with socket.create_connection((LOOPBACK, http.port)) as stranger:
                stranger.sendall(b"not HTTP\r\n\r\n")
                assert b" 400 " in stranger.recv(100)
            cache.stop()
            await pipeline.bus.__aexit__()

    assert cache.returncode == 0
    lines = [json.loads(line) for line in cache.output().splitlines()]
    assert {line["service"] for line in lines} == {"cache"}
