"""What one more pod costs the reconciler, for a small owner and for a very large one."""

from statistics import median

from bench.population import in_parallel
from bench.results import Row
from bench.rig import cpu_seconds, rig
from schedbus.model.resources import PODGROUPS, PODS
from schedbus.model.volcano import GROUP_ANNOTATION
from tests.podgroup.cluster import group_name, volcano_pod
from tests.support.objects import create, replicaset
from tests.support.waiting import eventually

SMALL, LARGE = 500, 8000
ARRIVALS = 100


async def owner_of(api, size):
    owner = await create(api, replicaset(f"of-{size}", replicas=size))
    joined = {GROUP_ANNOTATION: group_name(owner)}
    pods = (volcano_pod(f"of-{size}-{n}", owner=owner, annotations=joined) for n in range(size))
    await in_parallel(lambda pod: api.create(PODS, pod), pods)
    return owner


async def cost(api, reconciler, owner, run):
    """Milliseconds for each pod. The next comes once the last has joined, so none shares a pass."""

    async def has_joined(name):
        meta = (await api.get(PODS, f"default/{name}"))["metadata"]
        return meta.get("annotations", {}).get(GROUP_ANNOTATION) == group_name(owner)

    before = cpu_seconds(reconciler.pid)
    for name in (f"{owner['metadata']['name']}-more-{run}-{n}" for n in range(ARRIVALS)):
        await api.create(PODS, volcano_pod(name, owner=owner))
        await eventually(lambda name=name: has_joined(name), interval=0.01)
    return (cpu_seconds(reconciler.pid) - before) / ARRIVALS * 1000


async def measure(options):
    async with rig() as stage, stage.pipeline() as pipeline:
        api = stage.api
        owners = [await owner_of(api, size) for size in (SMALL, LARGE)]
        pipeline.spawn("watcher")
        pipeline.spawn("cache")
        reconciler = pipeline.spawn("reconciler", controllers="podgroup", kube_api_qps=0)

        async def both_have_groups():
            return len(await api.list(PODGROUPS)) == len(owners)

        await eventually(both_have_groups, timeout=300)
        await pipeline.idle("podgroup")
        costs = [
            [await cost(api, reconciler, each, run) for each in owners]
            for run in range(options.runs)
        ]
    small, large = map(median, zip(*costs, strict=True))
    work = f"Reconciler CPU for one more pod of an owner with {LARGE:,}"
    return [Row(work, f"{large:.1f} ms", f"with {SMALL}: {small:.1f} ms", large / small, 1.5, 1)]
