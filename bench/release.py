"""Each estimate of `estimate` against release 0.1.0's, in turns.

Both follow one API server, each with a NATS and a Redis of its own, and one client asks both.
"""

import asyncio
import statistics
from functools import partial

from bench.estimate import CHANGES_A_SECOND, HEAVY, PLAIN, Churn, furnish, timed
from bench.expected import check_answers
from bench.results import Row
from bench.rig import rig
from schedbus.runtime.tasks import run_all
from schedbus_sandbox.process import Process
from tests.support.waiting import eventually
from tests.upgrade.released import install

ROUNDS, HEAVY_ROUNDS = 2000, 15


def spawn_released(stage, pipeline, services):
    (folder := stage.folder / "release").mkdir()
    program = install(folder)
    for name in services:
        log = stage.folder / f"released-{name}.log"
        pipeline.processes.append(Process(name, [program, name], log=log, env=pipeline.env()))
        pipeline.processes[-1].start()


async def compare(pipelines, rows):
    for title, question in (PLAIN | HEAVY).items():
        asks = [partial(each.client.estimate, question) for each in pipelines]
        await asyncio.gather(*(ask() for ask in asks))
        rounds = range(ROUNDS if title in PLAIN else HEAVY_ROUNDS)
        times = [[await timed(ask) for ask in asks] for _ in rounds]
        new, old = map(statistics.median, zip(*times, strict=True))
        work, peer = f"Against 0.1.0: {title}", f"0.1.0 {old:.1f} ms"
        rows.append(Row(work, f"{new:.1f} ms", peer, new / old, required=1))


async def measure(options):
    nodes, rows = options.largest // 30, []
    async with rig() as stage, stage.pipeline() as ours, stage.pipeline() as released:
        await furnish(stage, nodes)
        spawn_released(stage, released, ("watcher", "cache"))
        ours.spawn("watcher")
        ours.spawn("cache")

        async def are_ready():
            return all([(await each.status()).ready for each in (ours, released)])

        await eventually(are_ready, timeout=600, interval=1)
        churn = Churn(stage.api, nodes, CHANGES_A_SECOND / 2)
        await run_all(churn.run(), compare((ours, released), rows))
        clients = [ours.client, released.client]
        await eventually(partial(check_answers, stage.api, nodes, PLAIN | HEAVY, clients))
    return rows
