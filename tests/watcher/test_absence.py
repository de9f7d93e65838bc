"""Which kinds the watcher takes to be absent, and in which version it reads the others."""

import json
from dataclasses import replace

import pytest

from schedbus.bus.streams import Stream
from schedbus.kinds import NRT, POD, custom_kind
from schedbus.kube import Api, ApiError
from schedbus.kube.discovery import UnknownVersionError, discover
from schedbus.model.errors import UnavailableError
from schedbus.model.resources import NRTS, PODS, REPLICASETS, Resource
from tests.support.objects import create, nrt, pod
from tests.support.proxy import failure
from tests.support.streams import events_in
from tests.support.waiting import eventually

FUTURE_NRTS = replace(NRTS, api_version=f"{NRTS.group}/v9")
OLDER = custom_kind("older", replace(FUTURE_NRTS, other_versions=("v8", "v1alpha2")))
UNKNOWN = custom_kind("unknown", FUTURE_NRTS)
LACKING = custom_kind("lacking", Resource("apps/v1", "Later", "laters"))

NOT_FOUND = {
    "HTML": "<html><h1>404 Not Found</h1></html>",
    "as Go says it": "404 page not found\n",
    "as a Status": json.dumps(failure(404, "the server could not find the requested resource")),
}


@pytest.mark.parametrize(
    ("resource", "expected"),
    [
        pytest.param(REPLICASETS, REPLICASETS, id="built in"),
        pytest.param(NRTS, NRTS, id="a custom resource"),
        pytest.param(Resource("none.example/v1", "X", "xs"), None, id="no such group"),
        pytest.param(LACKING.resource, None, id="a built-in group lacks it"),
        pytest.param(replace(PODS, plural="xs"), replace(PODS, plural="xs"), id="the core group"),
    ],
)
async def test_discovery(api, resource, expected):
    assert await discover(api, resource) == expected


async def test_a_version_that_we_cannot_read_is_not_absence(api):
    with pytest.raises(UnknownVersionError, match=r"k8s\.io/v1alpha2, and schedbus reads only v9"):
        await discover(api, FUTURE_NRTS)


@pytest.mark.parametrize(("status", "page"), [(200, "{}"), (200, "<html>"), (404, "")])
async def test_a_gateways_answer_to_discovery_is_an_error(proxy, status, page):
    proxy.add("GET", "^/apis$", status=status, page=page)
    async with Api(str(proxy.kubeconfig)) as api:
        with pytest.raises(UnavailableError, match="GET /apis"):
            await discover(api, NRTS)


@pytest.mark.parametrize(
    ("status", "page"),
    [*((404, page) for page in NOT_FOUND.values()), (200, '{"metadata": {}}')],
    ids=[*NOT_FOUND, "a 200 that is no list"],
)
async def test_a_gateways_answer_to_a_list_deletes_nothing(api, proxy, pipeline, status, page):
    await create(api, pod("web", node="n1"))
    await create(api, nrt("n1"))
    kinds = ("pod", "node", "nrt")
    await pipeline.start(kinds=kinds)
    await pipeline.services[0].stop()
    rule = proxy.add("GET", "/(pods|noderesourcetopologies)$", status=status, page=page)
    health = pipeline.run("watcher", kinds=kinds, kubeconfig=proxy.kubeconfig).health

    await eventually(lambda: health.problems(pipeline.cluster).keys() == {"pod", "nrt"})
    await eventually(lambda: rule.hits > 8)
    for kind in (POD, NRT):
        (event,) = (await events_in(pipeline.bus, kind.name)).values()
        assert event["type"] == "added"


async def test_only_the_api_server_can_say_that_an_object_is_missing(empty_plane, proxy):
    async with Api(str(proxy.kubeconfig)) as api:
        for resource in (NRTS, FUTURE_NRTS, Resource("none.example/v1", "X", "xs")):
            assert (await api.get(resource, "x"), await api.delete(resource, "x")) == (None, False)
        proxy.add(path="/x$", status=404, page=NOT_FOUND["HTML"])
        for call in (api.get(PODS, "default/x"), api.get(NRTS, "x"), api.delete(NRTS, "x")):
            with pytest.raises(ApiError, match="404"):
                await call


async def test_each_kind_is_read_in_a_version_that_is_served(api, pipeline):
    await create(api, nrt("n1"))
    kinds = [f"tests.watcher.test_absence:{name}" for name in ("OLDER", "UNKNOWN", "LACKING")]
    health = pipeline.run("watcher", kinds=tuple(kinds)).health

    async def marked():
        found = {}
        for name in ("older", "unknown", "lacking"):
            stream = Stream(pipeline.bus, name)
            marker = await stream.info() and await stream.last(stream.marker_subject)
            assert marker
            found[name] = json.loads(marker.data)["state"]
        assert found == {"older": "synced", "unknown": "forbidden", "lacking": "absent"}

    await eventually(marked)
    assert list(await events_in(pipeline.bus, "older")) == ["n1"]
    assert list(health.problems(pipeline.cluster)) == ["unknown"]
