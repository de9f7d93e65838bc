"""The faults that other tests rely on really happen."""

import asyncio
import json

import aiohttp
import pytest

from tests.support.objects import create, manifest, node
from tests.support.proxy import failure
from tests.support.waiting import eventually

NODES = "/api/v1/nodes"


@pytest.fixture
async def client(empty_plane, proxy):
    async with aiohttp.ClientSession(
        proxy.url,
        connector=aiohttp.TCPConnector(ssl=empty_plane.apiserver.authority.client_context()),
        headers={"Authorization": f"Bearer {empty_plane.token}"},
    ) as session:
        yield session


async def watch_nodes(client):
    """From a list's version. With none, the server waits for its cache of nodes to reach etcd's
    latest version, which an etcd before 3.4.31 never tells it of, and ends the watch with a 504.
    """
    version = (await (await client.get(NODES)).json())["metadata"]["resourceVersion"]
    return await client.get(NODES, params={"watch": "true", "resourceVersion": version})


async def test_a_status_is_answered_as_often_as_asked_and_recorded(client, proxy):
    proxy.add("POST", "/nodes", status=429, retry_after=2, times=1)
    refused = await client.post(NODES, json=node("a"))
    await client.post(NODES, json=node("a"))
    assert refused.headers["Retry-After"] == "2"
    assert [(r.status, r.json["metadata"]["name"]) for r in proxy.writes] == [
        (429, "a"),
        (201, "a"),
    ]


@pytest.mark.parametrize(("fault", "status"), [("reset", 404), ("lose_reply", 200)])
async def test_a_write_lands_when_only_its_reply_is_lost(client, proxy, fault, status):
    proxy.add("POST", **{fault: True})
    with pytest.raises(aiohttp.ClientConnectionError):
        await client.post(NODES, json=node("a"))
    assert (await client.get(f"{NODES}/a")).status == status


async def test_silence_neither_answers_nor_closes(client, proxy):
    proxy.add(silent=True)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(client.get(NODES), 0.3)


async def test_a_watch_takes_an_injected_line_and_is_cut_within_the_next(client, proxy):
    gone = {"type": "ERROR", "object": failure(410, "too old")}
    proxy.add(watch=True, inject=gone, cut_after=1)
    watch = await watch_nodes(client)
    assert json.loads(await watch.content.readline()) == gone
    await client.post(NODES, json=node("a"))
    assert json.loads(await watch.content.readline())["object"]["metadata"]["name"] == "a"
    await client.post(NODES, json=node("b"))
    with pytest.raises(aiohttp.ClientPayloadError):
        await watch.content.readline()


async def test_a_watch_is_forgotten_when_its_client_leaves(api, client, proxy):
    await create(api, manifest("v1", "LimitRange", "moves-the-version", "default"))
    watch = await watch_nodes(client)
    await eventually(lambda: proxy.open_watches("/nodes"))
    watch.close()
    await eventually(lambda: not proxy.watches)


async def test_tokens_are_judged_by_the_proxy_when_it_is_given_some(client, proxy):
    proxy.tokens = {"fresh"}
    assert (await client.get(NODES)).status == 401
    assert (await client.get(NODES, headers={"Authorization": "Bearer fresh"})).status == 200
