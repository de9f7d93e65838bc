"""A watcher goes on with its peer's watch, and lists only when it has to."""

import asyncio
from contextlib import AsyncExitStack, suppress

import pytest

from schedbus import POD, NotReadyError, UnavailableError
from schedbus.kube import Api
from schedbus.model.resources import PODS
from schedbus_sandbox.brokers import NatsServer
from schedbus_sandbox.control_plane import ControlPlane
from tests.faults.catalogue import copy_of, replace_data
from tests.support.objects import create, pod
from tests.support.pipeline import Pipeline
from tests.support.proxy import Proxy
from tests.support.waiting import eventually

ALL_PODS = "/api/v1/pods"


class Pair:
    """`active` has the pods. Only `standby` goes through the proxy, which counts its lists."""

    def __init__(self, api, pipeline, proxy, nats):
        self.api, self.pipeline, self.proxy, self.nats = api, pipeline, proxy, nats

    async def start(self, **settings):
        await create(self.api, pod("old", node="n", annotations={"team": "a"}))
        self.active = self.pipeline.spawn("watcher")
        self.pipeline.run("cache")
        await self.pipeline.synced()
        self.standby = self.pipeline.spawn("watcher", kubeconfig=self.proxy.kubeconfig, **settings)
        await eventually(lambda: self.proxy.open_watches("/kube-system/pods"))
        await self.add("seen-by-both")
        await self.pipeline.synced()

    async def add(self, name):
        await create(self.api, pod(name, node="n"))
        await self.agrees()

    async def agrees(self):
        async def is_equal():
            live = {each["metadata"]["uid"] for each in await self.api.list(PODS)}
            with suppress(NotReadyError, UnavailableError):
                return live == {each.metadata.uid async for each in self.pipeline.cache.scan(POD)}

        await eventually(is_equal, timeout=120)

    @property
    def lists(self):
        return sum(each.full_list for each in self.proxy.seen("GET", ALL_PODS, watch=False))


@pytest.fixture
async def pairing(redis_server, tmp_path):
    async with AsyncExitStack() as stack:

        async def make(plane, **settings):
            nats = stack.enter_context(NatsServer(tmp_path / "nats"))
            servers = plane.kubeconfig, nats.url, redis_server.url, tmp_path
            pipeline = Pipeline(*servers, kinds=("pod", "node"), stale_after=15)
            parts = Api(str(plane.kubeconfig)), pipeline, Proxy(plane, tmp_path)
            pair = Pair(*[await stack.enter_async_context(each) for each in parts], nats)
            await pair.start(**settings)
            return pair

        yield make


@pytest.mark.parametrize("how", ["kill", "stop"])
async def test_no_list_and_no_event_lost_or_repeated(how, empty_plane, pairing):
    pair = await pairing(empty_plane)
    events = await pair.pipeline.listen("pod.>")
    await eventually(lambda: len(pair.proxy.seen("GET", "/kube-system/pods", watch=False)) > 1)
    await pair.add("brief")
    await pair.api.delete(PODS, "default/brief", gracePeriodSeconds=0)
    await pair.agrees()
    await asyncio.to_thread(getattr(pair.active, how))
    await pair.api.delete(PODS, "default/old", gracePeriodSeconds=0)
    await pair.add("new")
    await pair.pipeline.synced()
    await eventually(lambda: events[-1]["name"] == "new")
    ends = [(e["type"], e["name"], "missed" in e) for e in events if e["type"] != "updated"]
    assert ends == [
        ("added", "brief", False),
        ("deleted", "brief", False),
        ("deleted", "old", False),
        ("added", "new", False),
    ]
    assert pair.lists == 0


async def test_a_version_that_has_expired_means_a_list(empty_plane, pairing):
    pair = await pairing(empty_plane)
    pair.proxy.add("GET", ALL_PODS, watch=True, status=410, times=1)
    await asyncio.to_thread(pair.active.stop)
    await pair.add("new")
    assert pair.lists == 1


async def test_other_filters_mean_a_list(empty_plane, pairing):
    pair = await pairing(empty_plane, keep_annotation=("team",))
    await asyncio.to_thread(pair.active.stop)
    await pair.pipeline.cached(POD, "default/old", lambda old: "team" in old.metadata.annotations)
    assert pair.lists == 1


async def test_what_a_standby_read_is_dropped_when_nats_is_rolled_back(empty_plane, pairing):
    pair = await pairing(empty_plane)
    copy = copy_of(pair.nats)
    await pair.add("forgotten")
    pair.active.kill()
    pair.nats.kill()
    replace_data(pair.nats, copy)
    await asyncio.to_thread(pair.nats.start)
    await pair.pipeline.store.drop_everything()
    await pair.add("new")


@pytest.mark.long
async def test_a_restored_etcd_means_a_list_though_its_versions_have_caught_up(pairing, tmp_path):
    with ControlPlane(tmp_path / "plane", crds=[]) as plane:
        pair = await pairing(plane)
        copy = copy_of(plane.etcd)
        await pair.add("lost")
        pair.active.kill()
        plane.apiserver.kill()
        plane.etcd.kill()
        await eventually(lambda: not pair.proxy.open_watches())
        # The standby is kept from the new history until that has used the old versions again.
        refusal = pair.proxy.add("GET", status=503)
        replace_data(plane.etcd, copy)
        await asyncio.to_thread(plane.etcd.start)
        await asyncio.to_thread(plane.apiserver.start)
        await create(pair.api, pod("in-its-place", node="n"))
        for number in range(20):
            await pair.api.patch(PODS, "default/old", {"metadata": {"labels": {"n": str(number)}}})
        pair.proxy.rules.remove(refusal)
        await pair.agrees()
        assert pair.lists >= 1
