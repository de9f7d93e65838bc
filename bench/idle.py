"""The CPU of an install with nothing to do: ours against release 0.1.0's, each with all its kinds.

Both run at once on one API server, each with a NATS and a Redis of its own.
"""

import asyncio
import time
from statistics import median

from bench.release import spawn_released
from bench.results import Row
from bench.rig import cpu_seconds, rig, verified
from schedbus.kinds import BUILTIN
from tests.support.waiting import eventually

SECONDS = 60
"""A whole number of watches and pulls."""
SERVICES = ("watcher", "cache", "reconciler")


async def measure(options):
    async with rig() as stage:
        await stage.grow(10, 100)
        async with stage.pipeline() as ours, stage.pipeline() as released:
            spawn_released(stage, released, SERVICES)
            for name in SERVICES:
                ours.spawn(name)
            await asyncio.gather(settled(ours, len(BUILTIN)), settled(released, 10))
            runs = [await millicores(ours, released) for _ in range(options.runs)]
            for pipeline in (ours, released):
                assert (await pipeline.status()).ready
            await verified(ours)

    def row(work, names, **goals):
        new, old = (median(sum(run[side][n] for n in names) for run in runs) for side in (0, 1))
        return Row(work, f"{new:.1f}m", f"0.1.0 with 10 kinds {old:.1f}m", new / old, **goals)

    return [
        row(f"Idle CPU with {len(BUILTIN)} kinds", list(runs[0][0]), required=1.5),
        *(row(f"Of that, {name}", [name]) for name in runs[0][0]),
    ]


async def settled(pipeline, kinds):
    async def idle():
        status = await pipeline.status()
        assert (status.ready, len(status.kinds), len(status.replicas)) == (True, kinds, 3), status
        assert status.queues
        assert not any(each.ready or each.running for each in status.queues)

    await eventually(idle, timeout=300, interval=1)
    await asyncio.sleep(30)  # An absent kind is asked for more often at first.


async def millicores(*pipelines):
    def used(pipeline):
        servers = {"NATS": pipeline.nats, "Redis": pipeline.redis}
        processes = {each.name: each for each in pipeline.processes} | servers
        return {name: cpu_seconds(each.pid) for name, each in processes.items()}

    began, before = time.monotonic(), list(map(used, pipelines))
    await asyncio.sleep(SECONDS)
    lasted, after = time.monotonic() - began, list(map(used, pipelines))
    return [
        {name: (end[name] - start[name]) / lasted * 1000 for name in start}
        for start, end in zip(before, after, strict=True)
    ]
