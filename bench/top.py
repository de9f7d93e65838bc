"""How `schedbus top` answers keys on a terminal, on a small cluster and on a large one."""

import asyncio
import itertools
import statistics
import time

from bench.population import node_name
from bench.results import Row
from bench.rig import cpu_seconds, peak_megabytes, rig
from schedbus.runtime.tasks import stop
from tests.support.objects import create, pod
from tests.support.pipeline import SCHEDBUS
from tests.support.terminal import terminal

NEW_PODS_A_SECOND = 20
PRESSES = 30
_serial = itertools.count()


async def churn(api, nodes, rate):
    for number in _serial:
        made = create(api, pod(f"churn-{number}", node=node_name(number % nodes), cpu="10m"))
        await asyncio.gather(made, asyncio.sleep(1 / rate))


async def milliseconds(screen, presses):
    """The median and the worst time from a key to the line that it changes."""
    took = []
    for key, until in presses:
        began = time.perf_counter()
        await screen.type(key, until)
        took.append(1000 * (time.perf_counter() - began))
        await asyncio.sleep(0.1)
    return f"{statistics.median(took):.0f} / {max(took):.0f}"


async def use(servers, rate):
    async with servers.pipeline(kinds=("pod", "node")) as pipeline:
        pipeline.spawn("watcher")
        pipeline.spawn("cache")
        await pipeline.synced()
        began = time.perf_counter()
        async with terminal(*SCHEDBUS, "top", env=pipeline.env()) as screen:
            await screen.writes(f"{servers.nodes} nodes")
            start, pid = time.perf_counter() - began, screen.child.pid
            changing = asyncio.create_task(churn(servers.api, servers.nodes, rate))
            before = cpu_seconds(pid)
            await asyncio.sleep(10)
            busy = (cpu_seconds(pid) - before) / 10
            moves = [("j", f">{node_name(number + 1)}") for number in range(PRESSES)]
            move = await milliseconds(screen, moves)
            sort = await milliseconds(screen, [("r", "NAME↓"), ("r", "NAME↑")] * (PRESSES // 2))
            await stop(changing)
            memory = peak_megabytes(pid)
    work = f"`top`, {servers.nodes:,} nodes: start; a move; a sort (median / worst); CPU; memory"
    return Row(work, f"{start:.1f} s; {move} ms; {sort} ms; {busy:.0%}; {memory:.0f} MB")


async def measure(options):
    rows = []
    async with rig() as servers:
        for nodes in (50, options.largest // 30):
            await servers.grow(nodes, 2 * nodes)
            rows.append(await use(servers, NEW_PODS_A_SECOND))
    return rows
