"""Kubernetes' largest supported cluster, against one a tenth its size, and its recoveries."""

import asyncio
import time
from contextlib import suppress
from functools import partial
from statistics import median

import msgspec

from bench.population import everyday_pod
from bench.results import Row
from bench.rig import rig, verified
from bench.startup import profile, schedbus, start_schedbus
from schedbus.bus.membership import LEASE_SECONDS
from schedbus.bus.streams import Stream
from schedbus.kinds import POD
from schedbus.model.errors import NotReadyError
from schedbus.model.resources import PODS
from schedbus.runtime.tasks import run_all
from tests.deploy.scraping import Listener
from tests.support.waiting import eventually


async def timed(work):
    began = time.monotonic()
    await work
    return time.monotonic() - began


async def command(pipeline, *arguments):
    finished = await pipeline.command(*arguments)
    assert finished.code == 0, finished.err


async def until_cached(pipeline, key):
    async def cached():
        with suppress(NotReadyError):
            return await pipeline.cache.get(POD, key)

    await eventually(cached, timeout=900, interval=0.1)


async def probe(listeners, waits):
    """Asks each service's liveness probe once a second, as a kubelet would."""
    while True:
        for listener in list(listeners):
            began = time.monotonic()
            if (await listener.get("/healthz"))[0] is not None:
                waits.append(time.monotonic() - began)
        await asyncio.sleep(1)


async def is_ready(watcher, listener):
    return "taking duties" in watcher.output() and (await listener.get("/readyz"))[0] == 200


async def until_marked(pipeline):
    """A standby resumes only from a marker that was written in its own time."""
    stream = Stream(pipeline.bus, POD.name)
    before = await stream.last(stream.marker_subject)

    async def is_newer():
        return await stream.last(stream.marker_subject) != before

    await eventually(is_newer, timeout=600, interval=0.2)


async def take_over(stage, pipeline, active, how):
    """From the signal until a pod that was created after the process ended is in Redis."""
    await asyncio.to_thread(getattr(active, how))
    await stage.api.create(PODS, everyday_pod(f"z-after-a-{how}", 9))
    await until_cached(pipeline, f"team-9/z-after-a-{how}")


async def operate(stage, pipeline, listeners, times):
    """Starts the services, uses them, and then breaks them."""
    watcher, cache = (("--http", each.address) for each in listeners[:2])
    start = await start_schedbus(stage.plane, pipeline, watcher, cache)
    active = pipeline.processes[0]
    times["nodes"] = median([await timed(command(pipeline, "nodes")) for _ in range(3)])
    asking = ("estimate", "--request", "cpu=2,memory=4Gi")
    times["estimate"] = median([await timed(command(pipeline, *asking)) for _ in range(3)])
    times["verify"] = await timed(verified(pipeline))

    await pipeline.store.command("FLUSHALL", "ASYNC")
    times["rebuild"] = await timed(command(pipeline, "status", "--wait", "10m"))
    times["lapses"] = sum(each.output().count("releasing") for each in pipeline.processes)

    for how, listener in zip(("kill", "stop"), listeners[2:], strict=True):
        standby = pipeline.spawn("watcher", "--http", listener.address)
        await eventually(partial(is_ready, standby, listener), timeout=600, interval=1)
        await until_marked(pipeline)
        times[how] = await timed(take_over(stage, pipeline, active, how))
        logged = map(msgspec.json.decode, standby.output().splitlines())
        events = {each["event"] for each in logged if each.get("kind") == POD.name}
        assert events == {"resumed"}, events
        active = standby
    await verified(pipeline)
    times["start"] = start


async def measure(options):
    nodes, pods = options.largest // 30, options.largest
    times, waits, listeners = {}, [], [Listener() for _ in range(4)]
    async with rig() as stage:
        await stage.grow(nodes // 10, pods // 10)
        small = [await schedbus(stage) for _ in range(options.runs)]
        await stage.grow(nodes, pods)
        large = [await schedbus(stage) for _ in range(options.runs - 1)]
        async with stage.pipeline() as pipeline:
            await run_all(operate(stage, pipeline, listeners, times), probe(listeners, waits))
        large.append(times["start"])
    print(f"{pods // 10} pods: {profile(small)}\n{pods} pods: {profile(large)}")

    cold = median(each.seconds for each in large)
    size, rows = f"{nodes:,} nodes and {pods:,} pods", []
    for what, unit, read in (
        ("time", "s", lambda start: start.seconds),
        ("memory", "MB", lambda start: sum(start.megabytes.values())),
    ):
        big, little = (median(map(read, starts)) for starts in (large, small))
        peer = f"a tenth the size: {little:.3g} {unit}"
        work = f"{size}: {what} for each pod"
        rows.append(Row(work, f"{big:.0f} {unit}", peer, big / little / 10, 1.3, 1))
    return [
        *rows,
        Row(
            "There: a killed watcher's successor shows a new pod, with no list",
            f"{times['kill']:.1f} s",
            "the lease plus 2 s",
            times["kill"] / (LEASE_SECONDS + 2),
            1,
            LEASE_SECONDS / (LEASE_SECONDS + 2),
        ),
        Row(
            "There: the same on SIGTERM",
            f"{times['stop']:.1f} s",
            f"a cold start {cold:.0f} s",
            times["stop"] / cold,
            0.1,
        ),
        Row("There: an emptied Redis is rebuilt", f"{times['rebuild']:.1f} s"),
        *(
            Row(f"There: `schedbus {c}`", f"{times[c]:.1f} s")
            for c in ("nodes", "estimate", "verify")
        ),
        Row("There: slowest probe; leases lost", f"{max(waits):.2f} s; {times['lapses']}"),
    ]
