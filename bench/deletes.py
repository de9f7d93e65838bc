"""A start on an empty Redis, from a stream that has seen a million deletes and from a new one.

The API server would take an hour over them, so a stand-in plays them to the watcher.
"""

import asyncio
from statistics import median

import msgspec

from bench.replay import player
from bench.results import Row
from bench.rig import rig, verified
from bench.startup import start_schedbus
from schedbus.bus.streams import Stream
from tests.support.waiting import eventually

DELETES = 1_000_000
_AT_ONCE = 1000


def brief_lives(first):
    def line(how, number, version):
        meta = {"namespace": "brief", "name": f"p{number}", "uid": f"uid-{number}"}
        pod = {"metadata": meta | {"resourceVersion": str(version)}, "spec": {"nodeName": "n"}}
        return msgspec.json.encode({"type": how, "object": pod}) + b"\n"

    numbers, version = range(first, first + _AT_ONCE), 10**9 + 2 * first + 1
    events = [(how, number) for how in ("ADDED", "DELETED") for number in numbers]
    return b"".join(line(*each, version + at) for at, each in enumerate(events))


async def wear(stage, pipeline):
    chunks, go = [brief_lives(first) for first in range(0, DELETES, _AT_ONCE)], asyncio.Event()
    go.set()

    async def all_are_published():
        info = await Stream(pipeline.bus, "pod").info()
        is_tidy = info and info.state.messages <= pipeline.settings.tombstone_limit + 1
        return is_tidy and info.state.last_seq > 2 * DELETES

    async with player(stage, chunks, go, await stage.api.cluster_uid()) as kubeconfig:
        watcher = pipeline.spawn("watcher", kubeconfig=kubeconfig, kinds="pod", stale_after=3600)
        await eventually(all_are_published, timeout=1200, interval=1)
        watcher.kill()


async def start(stage, pipeline):
    await pipeline.store.command("FLUSHALL")
    started = await start_schedbus(stage.plane, pipeline)
    await verified(pipeline)
    for process in pipeline.processes:
        await asyncio.to_thread(process.stop)
    return started.seconds


async def measure(options):
    async with rig() as stage, stage.pipeline() as fresh, stage.pipeline() as worn:
        await stage.grow(options.nodes, options.pods)
        await wear(stage, worn)
        # The first round fills the streams with the real pods.
        times = [[await start(stage, e) for e in (fresh, worn)] for _ in range(options.runs + 1)]
        kept = (await Stream(worn.bus, "pod").info()).state.messages - options.pods - 1
    plain, after = map(median, zip(*times[1:], strict=True))
    print(f"{kept} tombstones are left")
    work = f"Start and rebuild of {options.pods:,} pods after a million deletes"
    return [Row(work, f"{after:.1f} s", f"after none {plain:.1f} s", after / plain, 2, 1.2)]
