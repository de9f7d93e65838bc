"""From an API write to a query that shows it, against a bare watch that hears of the same write.

Twenty changes a second each bind a new pod to one node. Once the bare watch has it, we ask for that
node until its total shows the pod. The other changes relabel pods all over the cluster. A row names
the rate that was reached.
"""

import asyncio
import time
from dataclasses import replace
from statistics import median, quantiles

import msgspec

from bench.population import everyday_pod, paced, pod_key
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
# At RATE two cores are full, and the API server's own queue hides what we add.
CALM_RATE = 60
PROBES_A_SECOND = 20
ASK_EVERY_SECONDS = 0.005
# With no bound, one stall of the server starts a storm of TLS handshakes that it never gets over.
WRITES_AT_ONCE = 32


class Trial:
    def __init__(self, stage, client, place):
        self.stage, self.client, self.place = stage, client, place
        self.heard, self.bare, self.ours = {}, [], []
        self.room = asyncio.Semaphore(WRITES_AT_ONCE)

    async def run(self, rate, seconds):
        await create(self.stage.api, node(self.place))
        source = Collection(self.stage.api, PODS.collection())
        await run_all(self.listen(source, await source.version(30)), self.write(rate, seconds))

    async def listen(self, source, version):
        async for event in bare_watch(source, version):
            name = msgspec.json.decode(event.object, type=Object).metadata.name
            if waiting := self.heard.pop(name, None):
                waiting.set_result(time.perf_counter())

    async def write(self, rate, seconds):
        began, every = time.perf_counter(), rate // PROBES_A_SECOND
        await paced(lambda at: self.relabel(at) if at % every else self.probe(at), rate, seconds)
        self.rate = rate * seconds / (time.perf_counter() - began)

    async def relabel(self, step):
        key = pod_key(step % self.stage.pods)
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
            await asyncio.sleep(ASK_EVERY_SECONDS)
        self.ours.append(time.perf_counter() - began)


def p99(samples):
    return quantiles(samples, n=100)[-1] * 1000


async def row(stage, pipeline, rate, options):
    trials = []
    for run in range(options.runs):
        trials.append(trial := Trial(stage, pipeline.client, f"probe-{rate}-{run}"))
        await trial.run(rate, options.seconds)
        middles = f"{median(trial.ours) * 1000:.1f} and {median(trial.bare) * 1000:.1f} ms"
        tails = f"{p99(trial.ours):.1f} and {p99(trial.bare):.1f} ms"
        print(f"{trial.rate:.0f} changes a second: medians {middles}, p99 {tails}")
        await verified(pipeline)
    ours, bare = (median(p99(getattr(each, side)) for each in trials) for side in ("ours", "bare"))
    reached = median(each.rate for each in trials)
    work = f"API write to visible in a query, p99 at {reached:.0f} changes a second"
    return Row(work, f"{ours:.0f} ms", f"bare watch {bare:.0f} ms", ours / bare)


async def measure(options):
    async with rig() as stage:
        await stage.grow(options.nodes, options.pods)
        async with stage.pipeline() as pipeline:
            await start_schedbus(stage.plane, pipeline)
            busy, calm = [await row(stage, pipeline, rate, options) for rate in (RATE, CALM_RATE)]
    return [replace(busy, required=3, aim=1.5), calm]
