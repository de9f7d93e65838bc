import pytest

from schedbus.model.resources import PODS
from schedbus_sandbox.credentials import Authority
from tests.support.objects import create, node, pod
from tests.support.pipeline import Pipeline
from tests.support.waiting import eventually


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "pki")


@pytest.fixture
def works(api, plane, nats_server, redis_server, tmp_path):
    """`await works(**settings)` takes a pod through all three services, and then resets."""

    async def try_out(nats_url=nats_server.url, redis_url=redis_server.url, **settings):
        kinds = ("pod", "node", "podgroup")
        async with Pipeline(
            plane.kubeconfig, nats_url, redis_url, tmp_path, kinds=kinds, **settings
        ) as pipeline:
            await pipeline.start("podgroup")
            await create(api, node("n"))
            await create(api, pod("p", node="n", cpu="250m", schedulerName="volcano"))

            async def counted_and_grouped():
                assert [n.requested["cpu"] for n in (await pipeline.client.nodes()).items] == [250]
                assert "annotations" in (await api.get(PODS, "default/p"))["metadata"]

            await eventually(counted_and_grouped)
            await pipeline.stop()
            assert await pipeline.store.drop_everything() > 0
            assert await pipeline.store.drop_everything() == 0

    return try_out
