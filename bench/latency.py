"""From an API write to a query that shows it, against a bare watch that hears of the same write.

Every tenth change binds a new pod to one node. Once the bare watch has it, we ask for that node
until its total shows the pod. The other changes relabel pods all over the cluster.
"""

import asyncio
import time
from statistics import median, quantiles

import msgspec

from bench.population import WORKLOADS, everyday_pod
from bench.results import Row
from bench.rig import bare_watch, rig, verified
from bench.startup import start_schedbus
from schedbus.kube.watch import Collection
from schedbus.model.meta import Object
from schedbus.model.resources import PODS
from schedbus.runtime.tasks import run_all
from schedbus_sandbox.manifests import node
from schedbus_sandbox.seeding import create

RATE = 200
PROBE_EVERY = 10
# With no bound, one stall of the server starts a storm of TLS handshakes that it never gets over.
WRITES_AT_ONCE = 32


class Trial:
    def __init__(self, stage, client, place):
        self.stage, self.client, self.place = stage, client, place
        self.heard, self.bare, self.ours = {}, [], []
        self.room = asyncio.Semaphore(WRITES_AT_ONCE)

    async def run(self, seconds):
        await create(self.stage.api, node(self.place))
        source = Collection(self.stage.api, PODS.collection())
        await run_all(self.listen(source, await source.version(30)), self.write(seconds))

    async def listen(self, source, version):
        async for event in bare_watch(source, version):
            name = msgspec.json.decode(event.object, type=Object).metadata.name
            if waiting := self.heard.pop(name, None):
                waiting.set_result(time.perf_counter())

    async def write(self, seconds):
        began = time.perf_counter()
        async with asyncio.TaskGroup() as group:
            for index in range(RATE * seconds):
                await asyncio.sleep(began + index / RATE - time.perf_counter())
                group.create_task(self.relabel(index) if index % PROBE_EVERY else self.probe(index))
        self.rate = RATE * seconds / (time.perf_counter() - began)

    async def relabel(self, step):
        index = step % self.stage.pods
        key = f"team-{index % WORKLOADS % 10}/service-{index % WORKLOADS}-{index:07}"
        async with self.room:
            await self.stage.api.patch(PODS, key, {"metadata": {"labels": {"step": self.place}}})

    async def probe(self, step):
        manifest = everyday_pod(name := f"{self.place}-{step}")
        manifest["spec"]["nodeName"] = self.place
        heard = self.heard[name] = asyncio.Future()
        async with self.room:
            await asyncio.gather(self.follow(heard), self.stage.api.create(PODS, manifest))

    async def follow(self, heard):
        began = time.perf_counter()
        self.bare.append(await heard - began)
        # The watch is in order, so this pod is in once that many are.
        count = len(self.bare)
        while True:
            (found,) = (await self.client.nodes(self.place)).items
            if found.requested["pods"] >= count:
                break
        self.ours.append(time.perf_counter() - began)


def p99(samples):
    return quantiles(samples, n=100)[-1] * 1000


async def measure(options):
    trials = []
    async with rig() as stage:
        await stage.grow(options.nodes, options.pods)
        async with stage.pipeline() as pipeline:
            await start_schedbus(stage.plane, pipeline)
            for run in range(options.runs):
                trials.append(trial := Trial(stage, pipeline.client, f"probe-{run}"))
                await trial.run(options.seconds)
                middles = f"{median(trial.ours) * 1000:.1f} and {median(trial.bare) * 1000:.1f} ms"
                tails = f"{p99(trial.ours):.1f} and {p99(trial.bare):.1f} ms"
                print(f"{trial.rate:.0f} changes a second: medians {middles}, p99 {tails}")
                await verified(pipeline)
    ours, bare = (median(p99(getattr(each, side)) for each in trials) for side in ("ours", "bare"))
    work = f"API write to visible in a query, p99 at {RATE} changes a second"
    return [Row(work, f"{ours:.0f} ms", f"bare watch {bare:.0f} ms", ours / bare, 3, 1.5)]
