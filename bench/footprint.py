"""The memory and CPU of each process as the Helm chart runs it, which set its resources."""

import time

from bench.population import in_parallel, node_name
from bench.results import Row
from bench.rig import cpu_seconds, peak_megabytes, rig, verified
from bench.traffic import REPORT_EVERY_SECONDS, report, traffic
from schedbus_sandbox.manifests import colocation, nrt
from schedbus_sandbox.seeding import create
from tests.deploy.scraping import Listener
from tests.support.waiting import eventually


async def measure(options):
    async with rig() as stage:
        await stage.grow(options.nodes, options.pods)
        await create(stage.api, colocation())
        await in_parallel(lambda n: create(stage.api, nrt(node_name(n))), range(options.nodes))
        await in_parallel(lambda n: create(stage.api, report(stage, n)), range(options.nodes))
        async with stage.pipeline(stale_after=600) as pipeline:
            processes = await work(pipeline)
            used = await millicores(stage, pipeline, processes)
            peaks = {name: peak_megabytes(each.pid) for name, each in processes.items()}
            await verified(pipeline)
    size = f"{options.nodes:,} nodes and {options.pods:,} pods"
    total = sum(peak for name, peak in peaks.items() if name != "reconciler")
    return [
        Row(
            f"Under churn, {size}: peak memory of watcher, cache, NATS and Redis", f"{total:.0f} MB"
        ),
        *(
            Row(f"There: peak memory and CPU of {name}", f"{peaks[name]:.0f} MB; {used[name]:.0f}m")
            for name in processes
        ),
    ]


async def millicores(stage, pipeline, processes):
    """The mean of each process, over one round of every node's report."""
    before = {name: cpu_seconds(each.pid) for name, each in processes.items()}
    began = time.monotonic()
    await traffic(stage, pipeline.client, REPORT_EVERY_SECONDS)
    lasted = time.monotonic() - began
    return {
        name: (cpu_seconds(each.pid) - before[name]) / lasted * 1000
        for name, each in processes.items()
    }


async def work(pipeline):
    """One replica of each holds every duty. `topology` makes the cache read every pod."""
    grpc, *http = (Listener() for _ in range(4))
    flags = {
        "watcher": (),
        "cache": ("--grpc", grpc.address),
        "reconciler": ("--controllers", "podgroup,batchresource,broadcastjob"),
    }
    services = {
        name: pipeline.spawn(name, *more, "--http", listener.address)
        for (name, more), listener in zip(flags.items(), http, strict=True)
    }
    estimate = ("estimate", "--request", "cpu=2")
    for arguments in (("status", "--wait", "10m"), ("nodes",), ("topology",), estimate):
        finished = await pipeline.command(*arguments)
        assert finished.code == 0, finished.err

    async def drained():
        queues = (await pipeline.status()).queues
        return pipeline.outcomes and not any(each.ready or each.running for each in queues)

    await eventually(drained, timeout=600, interval=1)
    return services | {"NATS": pipeline.nats, "Redis": pipeline.redis}
