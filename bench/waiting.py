"""`pending` and `why` against a plain estimate, with 10,000 waiting pods in 1,000 workloads.

No two workloads ask for the same. Pods churn meanwhile, as in `estimate`.
"""

import statistics
import uuid
from collections import Counter
from functools import partial

from bench.estimate import CHANGES_A_SECOND, WEB, Churn, furnish, query, timed
from bench.population import in_parallel
from bench.results import Row
from bench.rig import rig
from schedbus.runtime.tasks import run_all
from tests.support.clusters import GPU, component
from tests.support.objects import create, pod
from tests.support.waiting import eventually

WORKLOADS, PODS_EACH, NAMESPACES = 1000, 10, 10
TOLERATED = [{"key": GPU, "operator": "Exists"}]
OBSTACLES = [
    {"extended": {GPU: "16"}, "tolerations": TOLERATED},
    {"extended": {GPU: "2"}},
    {"nodeSelector": {"pool": "gone"}},
    {"schedulingGates": [{"name": "example.com/review"}]},
]


def waiting_pod(index):
    number = index // PODS_EACH
    name = f"work-{number}"
    owner = {"apiVersion": "batch/v1", "kind": "Job"}
    owner["metadata"] = {"name": name, "uid": str(uuid.UUID(int=10**6 + number))}
    options = {"namespace": f"team-{number % NAMESPACES}", "labels": {"app": name}, "owner": owner}
    return pod(f"{name}-{index}", cpu=f"{1000 + number}m", **options, **OBSTACLES[number % 4])


async def compare(client, rows):
    plain = partial(client.estimate, query(component(**WEB)))
    items = (await client.pending()).items
    assert len(items) == WORKLOADS
    print(Counter(each.cause.code for each in items))
    questions = [
        ("`why`", partial(client.why, "job/work-0", namespace="team-0"), 100, 10),
        ("`pending`", client.pending, 10, 300),
        ("`usage`", client.usage, 3, None),
    ]
    for title, ask, rounds, required in questions:
        bases, times = [], []
        for _ in range(rounds):
            times.append(await timed(ask))
            bases += [await timed(plain) for _ in range(300 // rounds)]
        base, median = statistics.median(bases), statistics.median(times)
        ours, peer = f"{median:.0f} ms", f"plain estimate {base:.1f} ms"
        rows.append(
            Row(f"{title}, 10,000 waiting pods", ours, peer, median / base, required=required)
        )

    async def keep_listing():
        while True:
            await client.pending()

    async def beside():
        median = statistics.median([await timed(plain) for _ in range(100)])
        title = "A plain estimate while `pending` runs"
        rows.append(Row(title, f"{median:.1f} ms", f"alone {base:.1f} ms", median / base))

    await run_all(keep_listing(), beside())


async def measure(options):
    nodes, rows = options.largest // 30, []
    async with rig() as servers, servers.pipeline() as pipeline:
        api = servers.api
        await furnish(servers, nodes)
        await in_parallel(lambda at: create(api, waiting_pod(at)), range(WORKLOADS * PODS_EACH))
        pipeline.spawn("watcher")
        pipeline.spawn("cache")

        async def is_ready():
            return (await pipeline.status()).ready

        await eventually(is_ready, timeout=600, interval=1)
        await run_all(Churn(api, nodes, CHANGES_A_SECOND).run(), compare(pipeline.client, rows))
    return rows
