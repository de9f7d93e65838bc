import asyncio
from dataclasses import replace

import pytest

from schedbus.bus.connection import Bus
from schedbus.bus.jetstream import Reply, call
from schedbus.bus.reader import read
from schedbus.bus.streams import Stream
from schedbus.bus.writer import write
from schedbus.model.errors import InputError, UnavailableError
from schedbus_sandbox.brokers import NatsServer
from tests.support.streams import entries


@pytest.fixture
async def stream(bus):
    stream = Stream(bus, "node")
    await stream.ensure("uid", 1)
    return stream


def messages(stream, *names, data=b"x"):
    return [(stream.bus.subjects.state("node", "", name), data) for name in names]


async def names_in(stream):
    return [entry.subject.rpartition(".")[2] for entry in await entries(stream)]


async def test_a_stream_keeps_the_last_message_of_each_subject(stream):
    async with write(stream, 0) as writer:
        await writer.append(messages(stream, "a", "b", "a"))
        await writer.append(messages(stream, "c"))
    assert await names_in(stream) == ["b", "a", "c"]


async def test_a_writer_with_the_wrong_sequence_lands_nothing(stream):
    async with write(stream, 7) as writer:
        with pytest.raises(UnavailableError, match="wrong last sequence"):
            await writer.append(messages(stream, "a", "b", "c"))
        with pytest.raises(UnavailableError, match="an earlier publish failed"):
            await writer.append(messages(stream, "d"))
    assert await names_in(stream) == []


async def test_no_part_of_a_deposed_writers_batch_lands(stream):
    async with write(stream, 0) as old, write(stream, 1) as new:
        await old.append(messages(stream, "first"))
        await new.append(messages(stream, "successor"))
        # With expected sequences alone, `late2` would meet the sequence that it expects.
        with pytest.raises(UnavailableError, match="wrong last"):
            await old.append(messages(stream, "late1", "late2", "late3"))
        await new.append(messages(stream, "more"))
    assert await names_in(stream) == ["first", "successor", "more"]


async def test_of_two_racing_writers_one_wins_and_both_recover_by_rereading(stream):
    async with write(stream, 0) as one, write(stream, 0) as two:
        racing = one.append(messages(stream, "a", "b")), two.append(messages(stream, "c", "d"))
        results = await asyncio.gather(*racing, return_exceptions=True)
    assert [result is None for result in results].count(True) == 1
    assert await names_in(stream) == (["a", "b"] if results[0] is None else ["c", "d"])
    for name in ("e", "f"):
        async with write(stream, (await stream.info()).state.last_seq) as writer:
            await writer.append(messages(stream, name))
    assert (await names_in(stream))[2:] == ["e", "f"]


async def test_a_full_stream_refuses_the_rest_of_the_batch(bus, stream):
    config = (await stream.info()).config | {"max_msgs": 2, "discard": "new"}
    await call(bus, f"STREAM.UPDATE.{stream.name}", config, Reply)
    async with write(stream, 0) as writer:
        with pytest.raises(UnavailableError):
            await writer.append(messages(stream, "a", "b", "c", "a"))
    assert await names_in(stream) == ([] if config.get("allow_atomic") else ["a", "b"])


async def test_a_publish_across_a_disconnect_ends_in_an_error(settings, tmp_path):
    with NatsServer(tmp_path) as server:
        async with Bus(replace(settings, nats_url=server.url)) as bus:
            stream = Stream(bus, "node")
            await stream.ensure("uid", 1)
            async with write(stream, 0) as writer:
                await writer.append(messages(stream, "a"))
                await asyncio.to_thread(server.restart)
                with pytest.raises(UnavailableError):
                    await writer.append(messages(stream, "b"))
            assert await names_in(stream) == ["a"], "nothing is replayed after the reconnect"


async def test_the_largest_message_fits_with_its_headers(stream):
    async with write(stream, 0) as writer:
        await writer.append(messages(stream, "a", "b", data=b"x" * writer.max_bytes))
    assert await names_in(stream) == ["a", "b"]


async def test_large_messages_are_read_across_pulls(stream):
    names = [f"n{n}" for n in range(40)]
    async with write(stream, 0) as writer:
        for name in names:
            await writer.append(messages(stream, name, data=b"x" * 900_000))
    assert await names_in(stream) == names


async def test_an_idle_reader_is_well_and_gets_the_next_message(stream):
    async with read(stream) as reader, write(stream, 0) as writer:
        assert [await anext(reader), await anext(reader)] == [[], []]
        await writer.append(messages(stream, "a"))
        while not (batch := await anext(reader)):
            pass
    assert [entry.sequence for entry in batch] == [1]


async def test_a_deleted_consumer_is_noticed_and_a_new_one_leaves_no_gap(bus, stream):
    async with write(stream, 0) as writer:
        await writer.append(messages(stream, "a"))
        async with read(stream) as reader:
            (first,) = await anext(reader)
            (name,) = (await call(bus, f"CONSUMER.NAMES.{stream.name}", {}, dict))["consumers"]
            await bus.request(f"$JS.API.CONSUMER.DELETE.{stream.name}.{name}", b"")
            await writer.append(messages(stream, "b"))
            with pytest.raises(UnavailableError, match="reading"):
                _ = [batch async for batch in reader]
    async with read(stream, first.sequence) as reader:
        assert [entry.sequence for entry in await anext(reader)] == [2]


async def test_a_name_is_bound_to_one_cluster_for_every_kind(bus, stream):
    for kind in ("node", "pod"):
        with pytest.raises(InputError, match="belongs to another cluster"):
            await Stream(bus, kind).ensure("other", 1)
    assert await Stream(bus, "pod").info() is None


async def test_a_stream_made_again_is_a_new_incarnation(stream):
    first = (await stream.ensure("uid", 1)).identity
    assert (await stream.ensure("uid", 1)).identity == first
    await stream.delete()
    assert (await stream.ensure("uid", 1)).identity.incarnation != first.incarnation


async def test_removing_a_message_that_was_replaced_is_no_error(stream):
    async with write(stream, 0) as writer:
        await writer.append(messages(stream, "a", "b", "c", "b", "a"))
    for sequence in (1, 2):
        await stream.remove(sequence)
    assert await names_in(stream) == ["c", "b", "a"]
