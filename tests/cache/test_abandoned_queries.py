"""A client that leaves takes its work with it."""

import asyncio

import msgspec
from prometheus_client import REGISTRY

from schedbus.bus.connection import Bus
from schedbus.model.estimates import EstimateQuery
from tests.support.objects import create, node
from tests.support.waiting import eventually


def spread_set(**more):
    """Two spread rules make the solver place its pods one by one."""
    labels = {"app": "web"}
    rules = [
        {
            "maxSkew": 1,
            "topologyKey": key,
            "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": {"matchLabels": labels},
        }
        for key in ("zone", "kubernetes.io/hostname")
    ]
    spec = {"containers": [{"name": "main"}], "topologySpreadConstraints": rules}
    component = {"template": {"metadata": {"labels": labels}, "spec": spec}}
    return {"components": [component], "together": True, **more}


async def test_a_client_sends_32_endless_estimates_and_leaves(api, pipeline, monkeypatch):
    monkeypatch.setattr("schedbus.scheduling.budget.MAX_STEPS", 10**12)
    monkeypatch.setattr("schedbus.bus.askers.DEFAULT_SECONDS", 300)
    for name, size, pods in (("a", "vast", 10**9), ("b", "vast", 10**9), ("c", "large", 3000)):
        await create(api, node(name, pods=pods, labels={"zone": "z", "size": size}))
    await pipeline.start(kinds=("pod", "node"))

    before = len(asyncio.all_tasks())
    subject = pipeline.bus.subjects.query("estimate")
    async with Bus(pipeline.settings) as leaver:
        await leaver.client()
        queries = [spread_set(selector="size=vast", limit=n + 1) for n in range(32)]
        calls = [
            asyncio.create_task(leaver.request(subject, msgspec.json.encode(query), 300))
            for query in queries
        ]
        await asyncio.sleep(0)
        await leaver.flush()
        cheap = msgspec.convert({"components": [{}], "selector": "size=large"}, EstimateQuery)
        assert (await pipeline.client.estimate(cheap)).replicas == 3000
    for call in calls:
        call.cancel()
    await asyncio.gather(*calls, return_exceptions=True)

    def abandoned():
        labels = {"cluster": pipeline.cluster, "query": "estimate", "code": "499"}
        return REGISTRY.get_sample_value("schedbus_query_duration_seconds_count", labels)

    await eventually(abandoned)
    long = msgspec.convert(spread_set(selector="size=large"), EstimateQuery)
    assert (await pipeline.client.estimate(long)).replicas == 3000
    await eventually(lambda: len(asyncio.all_tasks()) < before + 16)
