"""`follow` on real servers."""

import asyncio
import shutil
from contextlib import aclosing

import pytest

from schedbus import (
    NODE,
    POD,
    Added,
    Deleted,
    InputError,
    Reset,
    Settings,
    Stale,
    Synced,
    UnavailableError,
    Updated,
    follow,
)
from schedbus.bus.jetstream import call
from schedbus.bus.streams import Stream
from schedbus_sandbox.brokers import NatsServer
from tests.support.objects import create, node, pod
from tests.support.pipeline import Pipeline
from tests.support.waiting import eventually

QUICK = {"kinds": ("pod", "node"), "stale_after": 3}


async def take(notices, last):
    """Notices up to one of type `last`. A slow machine may add a doubt, so those are left out."""
    taken = []
    async with asyncio.timeout(60):
        while not (taken and isinstance(taken[-1], last)):
            taken.append(await anext(notices))
    return [each for each in taken[:-1] if not isinstance(each, Stale | Synced)] + taken[-1:]


def brief(notices):
    return [(type(n), n.object.key) if hasattr(n, "object") else type(n) for n in notices]


async def test_one_nodes_pods_come_first_and_then_their_changes(api, pipeline):
    first = await create(api, pod("a", node="n1"))
    await create(api, pod("elsewhere", node="n2"))
    await pipeline.start(**QUICK)

    on_n1 = follow(POD, pipeline.settings, where=lambda pod: pod.spec.node_name == "n1")
    async with aclosing(on_n1):
        assert brief(await take(on_n1, Synced)) == [(Added, "default/a"), Synced]

        await api.patch(POD.resource, "default/a", {"metadata": {"labels": {"x": "1"}}})
        [update] = await take(on_n1, Updated)
        assert (update.old.metadata.labels, update.object.metadata.labels) == ({}, {"x": "1"})

        await api.delete(POD.resource, "default/a", gracePeriodSeconds=0)
        second = await create(api, pod("a", node="n1"))
        *_, gone, new = await take(on_n1, Added)
        assert (type(gone), gone.object.metadata.uid) == (Deleted, first["metadata"]["uid"])
        assert new.object.metadata.uid == second["metadata"]["uid"]


async def test_a_reader_that_sleeps_through_a_tombstone_is_reset(api, pipeline):
    for name in ("kept", "lost"):
        await create(api, node(name))
    await pipeline.start(tombstone_ttl=1, **QUICK)
    bus = pipeline.bus
    stream = Stream(bus, "node")
    await pipeline.services[1].stop()  # The cache: the only consumer left will be ours.

    async with aclosing(follow(NODE, pipeline.settings)) as notices:
        await take(notices, Synced)
        # What NATS does by itself to a reader that has stopped reading for a minute or two.
        for name in (await call(bus, f"CONSUMER.NAMES.{stream.name}", {}, dict))["consumers"]:
            await bus.request(f"$JS.API.CONSUMER.DELETE.{stream.name}.{name}", b"")
        await api.delete(NODE.resource, "lost")

        async def expired():
            assert await stream.last(bus.subjects.state("node", "", "lost")) is None

        await eventually(expired)
        assert brief(await take(notices, Reset)) == [Reset]
        assert brief(await take(notices, Synced)) == [(Added, "kept"), Synced]


async def test_it_resumes_after_nats_restarts_and_resets_after_nats_forgets(
    api, plane, redis_server, tmp_path
):
    await create(api, node("a"))
    with NatsServer(tmp_path / "nats") as nats:
        async with (
            Pipeline(plane.kubeconfig, nats.url, redis_server.url, tmp_path) as pipeline,
            aclosing(follow(NODE, pipeline.settings)) as notices,
        ):
            assert "no watcher has published node" in (await anext(notices)).reason
            pipeline.run("watcher", **QUICK)
            assert brief(await take(notices, Synced)) == [(Added, "a"), Synced]

            nats.stop()
            assert "NATS" in (await take(notices, Stale))[-1].reason
            await create(api, node("b"))
            nats.start()
            assert brief(await take(notices, Added)) == [(Added, "b")]

            nats.kill()
            shutil.rmtree(nats.data)
            await api.delete(NODE.resource, "a")
            nats.start()
            assert brief(await take(notices, Reset)) == [Reset]
            assert brief(await take(notices, Synced)) == [(Added, "b"), Synced]


async def test_a_server_that_is_away_at_the_start_is_an_error(tmp_path):
    never_started = NatsServer(tmp_path)
    with pytest.raises(UnavailableError, match="NATS at"):
        await anext(follow(POD, Settings(nats_url=never_started.url)))


@pytest.mark.parametrize(
    ("kind", "view", "message"),
    [("pod", None, "such as schedbus.POD"), (NODE, "x", "no views"), (POD, "x", "assigned")],
)
async def test_a_wrong_argument_is_named(nats_server, kind, view, message):
    with pytest.raises(InputError, match=message):
        await anext(follow(kind, Settings(nats_url=nats_server.url), view=view))
