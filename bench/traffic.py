"""The everyday load of a busy cluster, at a steady pace."""

import asyncio

from bench.population import WORKLOADS, everyday_pod, node_name, paced, pod_key
from schedbus.model.estimates import EstimateQuery
from schedbus.model.resources import NODEMETRICS, PODS
from schedbus_sandbox.manifests import nodemetric
from schedbus_sandbox.seeding import create, locate
from tests.support.clusters import component_of

PODS_A_SECOND = 10
POD_LIVES_SECONDS = 5
VOLCANO_EVERY = 5
# koordlet's default.
REPORT_EVERY_SECONDS = 60


def report(stage, place):
    """A node's NodeMetric, with a line for each of its pods."""
    names = map(pod_key, range(place, stage.pods, stage.nodes))
    usage = {name: {"cpu": "50m", "memory": "64Mi"} for name in names}
    return nodemetric(node_name(place), pods=usage)


async def traffic(stage, client, seconds):
    """Pods come and go, each node reports its usage, and an estimate is asked once a second."""
    question = EstimateQuery(components=(component_of(everyday_pod("asked")),))

    async def live(step):
        manifest = everyday_pod(f"brief-{step}", step % WORKLOADS, step % stage.nodes)
        if step % VOLCANO_EVERY == 0:
            manifest["spec"]["schedulerName"] = "volcano"
            del manifest["metadata"]["ownerReferences"]
        await create(stage.api, manifest)
        await asyncio.sleep(POD_LIVES_SECONDS)
        await stage.api.delete(PODS, locate(manifest)[1], gracePeriodSeconds=0)

    async def tell(step):
        place = step % stage.nodes
        status = {"status": report(stage, place)["status"]}
        await stage.api.patch(NODEMETRICS, node_name(place), status, "status")

    await asyncio.gather(
        paced(live, PODS_A_SECOND, seconds),
        paced(tell, stage.nodes / REPORT_EVERY_SECONDS, seconds),
        paced(lambda _: client.estimate(question), 1, seconds),
    )
