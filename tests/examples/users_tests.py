"""A user's own tests, which `test_examples` runs in a pytest of their own."""

import pytest
from ray_jobs import RAYJOB

import schedbus
from schedbus_sandbox.testing import eventually, manifest


@pytest.mark.asyncio
@pytest.mark.parametrize("status", ["RUNNING", "FAILED"])
async def test_a_controller_reads_its_own_kind(schedbus_api, schedbus_pipeline, status):
    seen = []

    async def reconcile(key, ctx):
        seen.append((await ctx.cache.get(RAYJOB, key)).status.job_status)

    controller = schedbus.Controller("ray", [schedbus.on(RAYJOB)], reconcile)
    await schedbus_pipeline.start(controller, kinds=("pod", "node", "ray_jobs:RAYJOB"))
    # The same name both times: it is free only if the cluster was emptied.
    job = manifest("ray.io/v1", "RayJob", "tune", "default", status={"jobStatus": status})
    await schedbus_api.create(RAYJOB.resource, job)

    await eventually(lambda: set(seen) == {status})
