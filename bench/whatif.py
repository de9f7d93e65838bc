"""A drain on paper, against a plain estimate and against a smaller drain, on a quiet cluster."""

import statistics
from functools import partial

from bench.estimate import PLAIN, timed
from bench.population import everyday_node, node_name
from bench.results import Row
from bench.rig import rig
from tests.support.objects import create
from tests.support.waiting import eventually

ROUNDS, LARGE_ROUNDS = 20, 3


async def compare(client, nodes, pods_each):
    async def drain(names):
        answer = await client.whatif(drain=names)
        assert answer.placed == answer.displaced >= pods_each * len(names), answer.inexact

    plain = partial(client.estimate, PLAIN["requests"])
    bases, ones = [], []
    for index in range(ROUNDS):
        ones.append(await timed(partial(drain, [node_name(index)])))
        bases += [await timed(plain) for _ in range(10)]
    shares = [[node_name(index) for index in range(0, nodes, step)] for step in (30, 3)]
    await drain(shares[1])  # The first one loads the pods.
    times = [[await timed(partial(drain, each)) for each in shares] for _ in range(LARGE_ROUNDS)]
    small, large = map(statistics.median, zip(*times, strict=True))
    base, one = statistics.median(bases), statistics.median(ones)
    return [
        Row("`whatif`: one node", f"{one:.0f} ms", f"plain estimate {base:.1f} ms", one / base, 30),
        Row(
            "`whatif`: a third of the nodes",
            f"{large / 1000:.1f} s",
            f"a thirtieth {small / 1000:.2f} s",
            large / small,
            15,
        ),
    ]


async def measure(options):
    nodes = options.largest // 30 - 1
    async with rig() as servers, servers.pipeline() as pipeline:
        # With one node less at first, the pods of each node are all of different workloads.
        await servers.grow(nodes, options.largest)
        await create(servers.api, everyday_node(nodes))
        pipeline.spawn("watcher")
        pipeline.spawn("cache")

        async def is_ready():
            return (await pipeline.status()).ready

        await eventually(is_ready, timeout=600, interval=1)
        return await compare(pipeline.client, nodes, options.largest // nodes)
