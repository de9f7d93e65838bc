"""How long the command line takes to start, against a bare interpreter."""

import asyncio
import sys
from statistics import median

from bench.results import Row
from bench.rig import rig
from bench.scale import command, timed
from bench.startup import start_schedbus


async def bare_interpreter():
    await (await asyncio.create_subprocess_exec(sys.executable, "-c", "")).wait()


async def measure(options):
    async with rig() as stage, stage.pipeline() as pipeline:
        await stage.grow(10, 300)
        await start_schedbus(stage.plane, pipeline)
        contenders = {
            "python": bare_interpreter,
            "--help": lambda: command(pipeline, "--help"),
            "nodes": lambda: command(pipeline, "nodes"),
        }
        rounds = [
            [await timed(run()) for run in contenders.values()] for _ in range(5 * options.runs)
        ]
    bare, *ours = (median(times) * 1000 for times in zip(*rounds, strict=True))
    return [
        Row(
            f"`schedbus {name}`, 10 nodes",
            f"{each:.0f} ms",
            f"`python -c ''` {bare:.0f} ms",
            each / bare,
        )
        for name, each in zip(list(contenders)[1:], ours, strict=True)
    ]
