"""Writers on three NATS servers."""

import asyncio
import secrets
from datetime import timedelta

import pytest

from schedbus.bus.connection import Bus
from schedbus.bus.jetstream import call
from schedbus.bus.streams import Stream
from schedbus.bus.writer import write
from schedbus.model.errors import UnavailableError
from schedbus.runtime.settings import Settings
from tests.support.ensembles import RECENT_NATS, NatsCluster
from tests.support.waiting import eventually


@pytest.fixture(scope="module", params=["nats-server", RECENT_NATS], ids=["old", "recent"])
def cluster(tmp_path_factory, request):
    with NatsCluster(tmp_path_factory.mktemp("nats"), program=request.param) as cluster:
        yield cluster


@pytest.fixture
async def stream(cluster):
    async with Bus(Settings(nats_url=cluster.url, cluster_name=secrets.token_hex(4))) as bus:
        yield Stream(bus, "node")


async def once_elected(request):
    async def attempt():
        try:
            return await request()
        except UnavailableError as error:
            raise AssertionError(error) from None

    return await eventually(attempt)


async def ensure(stream, copies):
    return await once_elected(lambda: stream.ensure("uid", copies))


def messages(stream, payload, count):
    return [(stream.bus.subjects.state("node", "", f"n{at}"), payload) for at in range(count)]


async def test_a_stream_gains_copies_when_stream_replicas_is_raised(stream):
    one, three = await ensure(stream, 1), await ensure(stream, 3)
    assert (one.config["num_replicas"], three.config["num_replicas"]) == (1, 3)
    assert one.identity == three.identity


@pytest.mark.parametrize("tail", [1, 5])
async def test_a_deposed_writer_lands_nothing_and_breaks_nothing(stream, tail):
    await ensure(stream, 3)
    async with write(stream, 0) as old, write(stream, 2) as new:
        await old.append(messages(stream, b"old", 2))
        await new.append(messages(stream, b"new", 1))
        with pytest.raises(UnavailableError, match="wrong last"):
            await old.append(messages(stream, b"late", tail))
        await new.append(messages(stream, b"new", 1001))
    assert (await stream.info()).state.last_seq == 2 + 1 + 1001


async def test_of_two_racing_writers_one_wins_and_either_can_go_on(stream):
    await ensure(stream, 3)
    async with write(stream, 0) as one, write(stream, 0) as two:
        racing = (
            each.append(messages(stream, name, 50)) for each, name in ((one, b"1"), (two, b"2"))
        )
        endings = await asyncio.gather(*racing, return_exceptions=True)
    assert endings.count(None) == 1
    stored = {(await stream.last(subject)).data for subject, _ in messages(stream, b"", 50)}
    assert stored == {b"1" if endings[0] is None else b"2"}

    async with write(stream, (await stream.info()).state.last_seq) as again:
        await again.append(messages(stream, b"again", 2))
    assert (await stream.info()).state.last_seq == 52


async def test_a_restarted_server_keeps_its_copy_whole(cluster, stream):
    await ensure(stream, 3)
    ours = (await stream.bus.client()).connected_url.port
    placed = (await call(stream.bus, f"STREAM.INFO.{stream.name}", {}, dict))["cluster"]
    followers = (cluster.named(each["name"]) for each in placed["replicas"])
    server = next(each for each in followers if each.port != ours)

    async def copy_holds(count):
        """A consumer is put on any of the servers, and counts what that one has."""
        consumer = await stream.add_consumer({"ack_policy": "none", "mem_storage": True}, dict)
        assert (consumer["cluster"]["leader"], consumer["num_pending"]) == (name, count)
        return True

    async def ids_are_forgotten():
        return (await stream.existing()).ts > last.time + timedelta(seconds=1)

    name = server.folder.name
    async with write(stream, 0) as writer:
        await writer.append(messages(stream, b"before", 2))
        await once_elected(lambda: copy_holds(2))
        last = await stream.last(messages(stream, b"", 2)[-1][0])
        await asyncio.to_thread(server.stop)
        await once_elected(ids_are_forgotten)
        await asyncio.to_thread(server.start)
        await writer.append(messages(stream, b"after", 5))
    await once_elected(lambda: copy_holds(5))
