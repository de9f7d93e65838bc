"""Totals, `capacity.*` and `query.*`, from the real API server."""

import asyncio

import msgspec
import pytest

from schedbus.bus.queries import ask
from schedbus.kinds import POD
from schedbus.model.answers import ListQuery
from schedbus.model.errors import InputError, UnavailableError
from schedbus.model.resources import NODES, PODS
from schedbus_sandbox.brokers import NatsServer
from tests.support.objects import container, create, node, pod
from tests.support.pipeline import Pipeline
from tests.support.waiting import eventually

CORE = ("pod", "node")


async def requested(pipeline, expected, name="n1"):
    async def equal():
        found = {each.name: each.requested for each in (await pipeline.client.nodes()).items}
        assert found.get(name) == (expected and {"memory": 0} | expected)

    await eventually(equal)


async def test_totals_follow_the_schedulers_arithmetic(api, pipeline):
    await create(api, node("n1"))
    await pipeline.start(kinds=CORE)
    sidecar = container("side", cpu="200m", restartPolicy="Always")
    init = [sidecar, container("init", cpu="1")]
    await create(api, pod("init", node="n1", cpu="500m", initContainers=init))
    await create(api, pod("level", node="n1", cpu="1", resources={"requests": {"cpu": "2"}}))
    await create(api, pod("gpu", node="n1", extended={"nvidia.com/gpu": "2"}))
    await requested(pipeline, {"cpu": 3200, "nvidia.com/gpu": 2, "pods": 3})

    await api.patch(PODS, "default/gpu", {"status": {"phase": "Succeeded"}}, "status")
    await api.delete(PODS, "default/level", gracePeriodSeconds=600)
    await pipeline.cached(POD, "default/level", lambda pod: pod.metadata.deletion_timestamp)
    await requested(pipeline, {"cpu": 3200, "pods": 2})


async def test_a_pod_that_shrinks_holds_its_old_size_until_the_kubelet_acts(api, pipeline):
    def reported(cpu):
        status = {"name": "main", "image": "x", "imageID": "", "ready": True, "restartCount": 0}
        return {
            "status": {"containerStatuses": [status | {"resources": {"requests": {"cpu": cpu}}}]}
        }

    await create(api, node("n1"))
    await create(api, pod("web", node="n1", cpu="2") | reported("2"))
    await pipeline.start(kinds=CORE)
    smaller = [{"op": "replace", "path": "/spec/containers/0/resources/requests/cpu", "value": "1"}]
    await api.patch(PODS, "default/web", smaller, "resize", "application/json-patch+json")
    await pipeline.cached(POD, "default/web", lambda pod: pod.status.container_statuses)
    await requested(pipeline, {"cpu": 2000, "pods": 1})
    await api.patch(PODS, "default/web", reported("1"), "status")
    await requested(pipeline, {"cpu": 1000, "pods": 1})


async def test_pods_before_and_after_their_node(api, pipeline):
    await pipeline.start(kinds=CORE)
    announced = await pipeline.listen("capacity.n1")
    await create(api, pod("early", node="n1", cpu="1"))
    await eventually(lambda: announced)
    assert (announced[0]["allocatable"], announced[0]["requested"]["cpu"]) == ({}, 1000)
    await requested(pipeline, None)
    for cpu in (4, 6):
        await create(api, node("n1", cpu=str(cpu)))
        await requested(pipeline, {"cpu": 1000, "pods": 1})
        await eventually(lambda n=cpu: announced[-1]["allocatable"].get("cpu") == n * 1000)
        await api.delete(NODES, "n1")
        await requested(pipeline, None)


async def test_a_listing_is_paged_by_count_and_by_size(api, pipeline):
    labels = {f"example.com/{index}": "x" * 63 for index in range(4000)}
    for index in range(5):
        await create(api, node(f"n{index}", labels=labels))
    await pipeline.start(kinds=CORE)

    async def page(**query):
        answer = msgspec.json.decode(await ask(pipeline.bus, "nodes", ListQuery(**query), 30))
        return [each["name"] for each in answer["items"]], answer["next"]

    assert await page(limit=1, after="n0") == (["n1"], "n1")
    assert await page() == (["n0", "n1", "n2"], "n2")
    assert await page(after="n2") == (["n3", "n4"], None)
    assert len((await pipeline.client.nodes()).items) == 5


async def test_a_bad_query_is_refused_and_harms_nothing(pipeline):
    await pipeline.start(kinds=CORE)
    for payload in (b"\xff", b"[]", b'{"limit": 0}', b'{"selector": "a b"}', b"[" * 100_000):
        reply = await pipeline.bus.request(pipeline.bus.subjects.query("nodes"), payload)
        assert reply.headers["Nats-Service-Error-Code"] == "400", payload[:20]
    with pytest.raises(InputError, match="label selector"):
        await pipeline.client.nodes(selector="a b")
    reply = await pipeline.bus.request(pipeline.bus.subjects.query("status"), b"")
    assert msgspec.json.decode(reply.data)["ready"]


async def test_the_queries_are_a_micro_service(pipeline):
    await pipeline.start(kinds=CORE)
    info = msgspec.json.decode((await pipeline.bus.request("$SRV.INFO.schedbus", b"")).data)
    assert {each["name"] for each in info["endpoints"]} == {
        "status",
        "why",
        "pending",
        "usage",
        "whatif",
        "reservations",
        "reservable",
        "nodes",
        "topology",
        "estimate",
    }


async def test_with_no_cache_the_client_says_so(pipeline):
    with pytest.raises(UnavailableError, match="no cache is running"):
        await pipeline.client.nodes()


async def test_a_nodes_pods_come_in_pages(api, empty_plane, redis_server, tmp_path):
    names = sorted(f"{'p' * 200}-{number}" for number in range(60))
    await asyncio.gather(
        *(create(api, each) for each in [node("n"), *(pod(n, node="n") for n in names)])
    )
    with NatsServer(tmp_path / "nats", config="max_payload: 12000") as nats:
        async with Pipeline(empty_plane.kubeconfig, nats.url, redis_server.url, tmp_path) as small:
            await small.start(kinds=CORE)
            [found] = (await small.client.nodes(pods=True)).items
            assert ([each.name for each in found.pods], found.truncated) == (names, False)
