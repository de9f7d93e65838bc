"""What an event costs the shared cache, NATS and Redis, with one cluster and with twenty.

Twenty watchers of one API server stand for the clusters. Each cluster has the same rate of events.
"""

import asyncio
import time

from bench.estimate import Churn
from bench.results import Row
from bench.rig import cpu_seconds, rig
from schedbus.runtime.tasks import run_all

CLUSTERS = 20
EVENTS_A_SECOND = 20
NODES = 100


async def cores(processes, *work):
    before, began = sum(cpu_seconds(each.pid) for each in processes), time.monotonic()
    await run_all(*work)
    return (sum(cpu_seconds(each.pid) for each in processes) - before) / (time.monotonic() - began)


async def trial(count, seconds):
    """Milliseconds for each event, beyond the millicores that they take when idle; and those."""
    names = [f"member-{n}" for n in range(count)]
    async with rig() as stage, stage.pipeline() as pipeline:
        await stage.grow(NODES, 10 * NODES)
        shared = [pipeline.spawn("cache", cluster_name=names), pipeline.nats, pipeline.redis]
        for name in names:
            pipeline.spawn("watcher", cluster_name=name)
            ready = await pipeline.command("status", "--wait=5m", cluster_name=name)
            assert ready.code == 0, ready.out
        idle = await cores(shared, asyncio.sleep(seconds))
        churn = Churn(stage.api, NODES, EVENTS_A_SECOND)
        busy = await cores(shared, asyncio.sleep(seconds), churn.run())
        rate = churn.measured_rate * count
        for name in {names[0], names[-1]}:
            checked = await pipeline.command("verify", cluster_name=name)
            assert checked.code == 0, checked.out + checked.err
    print(f"{count}: {rate:.0f} events a second; {idle:.2f} cores idle, {busy:.2f} busy")
    return (busy - idle) / rate * 1000, idle * 1000


async def measure(options):
    (one, alone), (many, idle) = [await trial(n, 2 * options.seconds) for n in (1, CLUSTERS)]
    work = f"CPU of cache, NATS and Redis with {CLUSTERS} clusters"
    return [
        Row(f"{work}: an event", f"{many:.2f} ms", f"one cluster {one:.2f} ms", many / one, 1.3, 1),
        Row("The same when idle", f"{idle:.0f}m", f"one cluster {alone:.0f}m", idle / alone),
    ]
