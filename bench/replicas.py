"""PodGroups a second as workers and replicas are added, with each API call delayed."""

from functools import partial

from bench.podgroups import compare, schedbus
from bench.rig import rig
from tests.support.servers import crds_under_test

DELAY_SECONDS = 0.05
PODS_FOR_A_WORKER = 50


def distant(workers, replicas):
    contender = partial(schedbus, workers=workers, replicas=replicas, delay=DELAY_SECONDS)
    return PODS_FOR_A_WORKER * workers * replicas, contender


async def measure(options):
    title = f"PodGroups a second at {DELAY_SECONDS * 1000:.0f} ms a call"
    workers = {"1 worker": distant(1, 1), "8 workers": distant(8, 1)}
    # Few workers each, so that two cores are not the limit.
    replicas = {"1 replica": distant(2, 1), "3 replicas": distant(2, 3)}
    async with rig(crds=crds_under_test()) as stage:
        return [
            await compare(stage, f"{title}: 8 workers", workers, options.runs),
            await compare(stage, f"{title}: 3 replicas of 2 workers", replicas, options.runs, 2.5),
        ]
