"""The peak memory of each process as the Helm chart runs it, from which its resources are set."""

from bench.population import in_parallel, node_name
from bench.results import Row
from bench.rig import peak_megabytes, rig
from schedbus_sandbox.manifests import colocation, nrt
from schedbus_sandbox.seeding import create
from tests.deploy.scraping import Listener
from tests.support.waiting import eventually


async def measure(options):
    async with rig() as stage:
        await stage.grow(options.nodes, options.pods)
        await create(stage.api, colocation())
        await in_parallel(lambda n: create(stage.api, nrt(node_name(n))), range(options.nodes))
        async with stage.pipeline(stale_after=600) as pipeline:
            processes = await work(pipeline)
            peaks = {name: peak_megabytes(each.pid) for name, each in processes.items()}
    size = f"{options.nodes:,} nodes and {options.pods:,} pods"
    return [Row(f"{size}: peak memory of {name}", f"{peak:.0f} MB") for name, peak in peaks.items()]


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
