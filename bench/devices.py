"""An estimate with a device claim against a plain one, where every node has 8 devices.

Pods churn meanwhile, and with each a claim on a random device comes or goes.
"""

import asyncio
import itertools
import random
import statistics
from functools import partial

from bench.estimate import WEB, query, timed
from bench.population import in_parallel, node_name
from bench.results import Row
from bench.rig import rig
from schedbus.runtime.tasks import run_all
from schedbus_sandbox import devices
from tests.support.clusters import component
from tests.support.objects import create, locate, pod
from tests.support.waiting import eventually

ROUNDS = 500
CLAIMS_A_SECOND = 10
ROOT = "resource.kubernetes.io/pcieRoot"
LARGE = f"device.capacity['{devices.DRIVER}'].memory.compareTo(quantity('80Gi')) >= 0"
TEMPLATES = {
    "a claim of 2 devices": devices.claim_template("two", devices.claim_spec(devices.demand(2))),
    "the same with a selector and a constraint": devices.claim_template(
        "near",
        devices.claim_spec(devices.demand(2, LARGE), constraints=[{"matchAttribute": ROOT}]),
    ),
}


def gpus(index):
    """As a driver publishes them: no two have the same attributes."""
    memory = {"memory": "80Gi" if index % 3 else "40Gi"}
    own = [
        devices.device(f"gpu-{n}", {"uuid": f"GPU-{index}-{n}", ROOT: f"pci{n // 4}"}, memory)
        for n in range(8)
    ]
    return devices.resource_slice(node_name(index), own)


async def churn(api, nodes):
    rng, held = random.Random(1), []
    for number in itertools.count():
        index, name = rng.randrange(nodes), f"churn-{number}"
        claim = devices.holding(name, gpus(index), [f"gpu-{rng.randrange(8)}"], pods=[name])
        held.append([claim, pod(name, node=node_name(index), cpu="250m")])
        for each in held[-1]:
            await create(api, each)
        for each in held.pop(0) if len(held) > 20 else ():
            await api.delete(*locate(each), gracePeriodSeconds=0)
        await asyncio.sleep(1 / CLAIMS_A_SECOND)


async def compare(pipeline, rows):
    plain = partial(pipeline.client.estimate, query(component(**WEB)))
    for title, template in TEMPLATES.items():
        asked = query(component(**WEB, resourceClaims=devices.uses(template)))
        claiming = partial(pipeline.client.estimate, asked)
        first, answer = await timed(claiming), await claiming()
        assert (answer.exact, answer.ignored) == (True, []), answer
        print(f"{title}: {answer.replicas} fit")
        times = [(await timed(plain), await timed(claiming)) for _ in range(ROUNDS)]
        base, median = map(statistics.median, zip(*times, strict=True))
        ours = f"{median:.1f} ms ({first:.0f} at first)"
        rows.append(
            Row(f"Estimate: {title}", ours, f"plain {base:.1f} ms", median / base, required=4)
        )


async def measure(options):
    nodes, rows = options.largest // 30, []
    async with rig() as servers, servers.pipeline() as pipeline:
        api = servers.api
        await servers.grow(nodes, nodes)
        await in_parallel(lambda index: create(api, gpus(index)), range(nodes))
        for each in (devices.device_class(), *TEMPLATES.values()):
            await create(api, each)
        pipeline.spawn("watcher")
        pipeline.spawn("cache")

        async def is_ready():
            return (await pipeline.status()).ready

        await eventually(is_ready, timeout=600, interval=1)
        await run_all(churn(api, nodes), compare(pipeline, rows))
    return rows
