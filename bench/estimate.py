"""How long an estimate takes on a large cluster whose pods churn, against an empty request.

The watcher and the cache are processes of their own, on a real API server. The empty request goes
through the same NATS server and client library to another Python process. Both are timed in
turn, so that they meet the same load.
"""

import asyncio
import itertools
import random
import statistics
import sys
import time
from dataclasses import replace
from functools import partial

from bench.expected import GPU_NODE_EVERY, check_answers
from bench.population import in_parallel, node_name
from bench.results import Row
from bench.rig import rig
from schedbus.bus.connection import NobodyThereError
from schedbus.model.estimates import EstimateQuery
from schedbus.model.resources import NODES, PODS
from schedbus.runtime.tasks import run_all
from schedbus_sandbox.manifests import container
from schedbus_sandbox.process import Process
from tests.support.clusters import (
    GPU,
    HOST,
    aligned,
    apart,
    component,
    on_nodes,
    requirement,
    spread,
    taint,
    term,
)
from tests.support.objects import create, pod, resourcequota, zone
from tests.support.waiting import eventually

ZONE = "topology.kubernetes.io/zone"
ECHO = "bench.echo"
ROUNDS = 1000
CHANGES_A_SECOND = 100
PAUSE_SECONDS = 0.002
RESPONDER = """
import asyncio, sys, nats, uvloop

async def reply(message):
    await message.respond(b"")

async def main(url, subject):
    await (await nats.connect(url)).subscribe(subject, cb=reply)
    await asyncio.Future()

uvloop.run(main(*sys.argv[1:]))
"""


def query(*components, **options):
    return EstimateQuery(components=components, **options)


WEB = {"cpu": "2", "memory": "4Gi"}
PORT = {"containerPort": 9000, "hostPort": 9000}
TRAINER = {
    "cpu": "4",
    "memory": "16Gi",
    "extended": {GPU: "2"},
    "guaranteed": True,
    "tolerations": [{"key": GPU, "operator": "Exists"}],
    "affinity": on_nodes({"matchExpressions": [requirement(ZONE, "In", "zone-0", "zone-1")]}),
}
PLAIN = {
    "requests": query(component(**WEB)),
    "requests, node affinity, taints, NUMA": query(component(**TRAINER)),
    "requests, one host by its label": query(component(**WEB, nodeSelector={HOST: node_name(1)})),
}
HEAVY = {
    "anti-affinity to itself": query(component(**WEB, affinity=apart(term(HOST)))),
    "a host port": query(component(containers=[container(**WEB, ports=[PORT])])),
    "spread over zones": query(component(**WEB, topologySpreadConstraints=[spread(ZONE)])),
    "spread over zones and hosts": query(
        component(
            **WEB, topologySpreadConstraints=[spread(ZONE), spread(HOST, nodeTaintsPolicy="Honor")]
        )
    ),
    "sets of a launcher and 8 workers": query(
        component("launcher", **WEB), component("worker", 8, **TRAINER), together=True
    ),
}

HARDEST = ("spread over zones and hosts", "sets of a launcher and 8 workers")


async def equip(api, index):
    """Give a node GPUs, a taint and `single-numa-node`. No agent runs, so its NRT lags."""
    name = node_name(index)
    await api.patch(NODES, name, {"spec": {"taints": [taint(GPU)]}})
    gpus = {"allocatable": {GPU: "8"}, "capacity": {GPU: "8"}}
    await api.patch(NODES, name, {"status": gpus}, "status")
    zones = [zone(number, {"cpu": "32", "memory": "128Gi", GPU: "4"}) for number in range(2)]
    await create(api, aligned(name, zones=zones))


async def furnish(servers, nodes):
    await servers.grow(nodes, 10 * nodes)
    await in_parallel(partial(equip, servers.api), range(0, nodes, GPU_NODE_EVERY))
    await create(servers.api, resourcequota("team", {"pods": "1M"}, used={"pods": "0"}))


class Churn:
    """Binds a pod to a random node and deletes an earlier one, over and over."""

    def __init__(self, api, nodes, rate):
        self._api, self._nodes, self._rate = api, nodes, rate
        self.changes, self._started = 0, time.monotonic()

    @property
    def measured_rate(self):
        return self.changes / (time.monotonic() - self._started)

    async def run(self):
        rng = random.Random(1)
        for index in itertools.count():
            place = node_name(rng.randrange(self._nodes))
            await create(
                self._api, pod(f"churn-{index}", namespace="churn", node=place, cpu="250m")
            )
            gone = await self._api.delete(PODS, f"churn/churn-{index - 20}", gracePeriodSeconds=0)
            self.changes += 1 + gone
            await asyncio.sleep(self._started + self.changes / self._rate - time.monotonic())


async def timed(call):
    await asyncio.sleep(PAUSE_SECONDS)
    started = time.perf_counter()
    await call()
    return (time.perf_counter() - started) * 1000


async def row(pipeline, title, question, rounds):
    bare = await pipeline.client.bus.client()
    answer = await pipeline.client.estimate(question)
    empty, full = [], []
    for _ in range(rounds):
        empty.append(await timed(lambda: bare.request(ECHO, b"", 10)))
        full.append(await timed(lambda: pipeline.client.estimate(question)))
    base, median = statistics.median(empty), statistics.median(full)
    print(f"{title}: {answer.replicas} fit; p95 {sorted(full)[len(full) * 95 // 100]:.1f} ms")
    return Row(
        f"Estimate: {title}", f"{median:.1f} ms", f"empty request {base:.2f} ms", median / base
    )


async def against_plain(client, title, question):
    asks = [partial(client.estimate, each) for each in (PLAIN["requests"], question)]
    # The plain one goes twice, since the first takes in the changes made during the slow one.
    times = [[await timed(ask) for ask in (asks[0], *asks)] for _ in range(ROUNDS // 20)]
    _, plain, own = map(statistics.median, zip(*times, strict=True))
    required = 10 if title in HARDEST else 4
    return Row(
        f"Estimate: {title}", f"{own:.1f} ms", f"plain {plain:.1f} ms", own / plain, required, 2
    )


async def ask_all(pipeline, rows):
    for title, each in PLAIN.items():
        rows.append(replace(await row(pipeline, title, each, ROUNDS), required=10))
    rows += [await against_plain(pipeline.client, title, each) for title, each in HEAVY.items()]

    async def keep_busy():
        while True:
            await pipeline.client.estimate(HEAVY["spread over zones and hosts"])

    async def beside():
        title = "requests, while a long estimate runs"
        rows.append(await row(pipeline, title, PLAIN["requests"], ROUNDS // 5))

    await run_all(keep_busy(), beside())


async def measure(options):
    nodes, rows = options.largest // 30, []
    async with rig() as servers, servers.pipeline() as pipeline:
        api = servers.api
        await furnish(servers, nodes)
        pipeline.spawn("watcher")
        pipeline.spawn("cache")
        command = [sys.executable, "-c", RESPONDER, pipeline.nats.url, ECHO]
        with Process("responder", command, log=servers.folder / "responder.log"):
            await eventually(lambda: is_ready(pipeline), timeout=600, interval=1)
            churn = Churn(api, nodes, CHANGES_A_SECOND)
            await run_all(churn.run(), ask_all(pipeline, rows))
        print(f"{10 * nodes} pods, changing {churn.measured_rate:.0f} times a second")
        await eventually(partial(check_answers, api, nodes, PLAIN | HEAVY, [pipeline.client]))
    return rows


async def is_ready(pipeline):
    try:
        await pipeline.bus.request(ECHO, b"")
    except NobodyThereError:
        return False
    return (await pipeline.status()).ready
