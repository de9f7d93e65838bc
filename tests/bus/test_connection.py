from dataclasses import replace

import pytest

from schedbus.bus.connection import Bus
from schedbus.bus.queries import Endpoint, answering, ask
from schedbus.model.errors import UnavailableError
from schedbus_sandbox.brokers import NatsServer
from tests.support.waiting import eventually
from tests.support.wire import ODD_MESSAGES, send_raw


async def echo(data, _max_bytes):
    return data


@pytest.mark.parametrize("odd", ODD_MESSAGES)
@pytest.mark.parametrize("size", [2, 200_000], ids=["small", "longer than one read"])
async def test_no_message_stops_the_read_loop(odd, size, bus, settings):
    client = await bus.client()
    async with answering(bus, {"echo": Endpoint(echo)}):
        await bus.flush()
        subject = bus.subjects.query("echo")
        await send_raw(settings.nats_url, subject, *ODD_MESSAGES[odd], b"x" * size)
        assert await ask(bus, "echo", "next", 30) == b'"next"'
    assert await bus.client() is client


async def test_a_subscriber_is_told_of_messages_that_it_had_no_room_for(bus):
    losses = []
    bus.on_loss = losses.append
    await (await bus.client()).subscribe(bus.subjects.live("x"), pending_msgs_limit=1)
    await bus.publish_all([(bus.subjects.live("x"), b"")] * 2)
    assert "faster than we could take them" in (await eventually(lambda: losses))[0]


async def test_a_server_that_hangs_up_is_quoted(settings, tmp_path):
    with NatsServer(tmp_path, config="max_control_line: 512") as server:
        async with Bus(replace(settings, nats_url=server.url)) as bus:
            client = await bus.client()
            await client.publish("x" * 600)
            await eventually(lambda: client.is_closed)
            lost = pytest.raises(UnavailableError, match=r"connection was lost.*control line")
            with lost, bus.translated("publish"):
                await client.publish("x")


async def test_messages_published_at_once_arrive_as_if_one_by_one(bus):
    client, subject = await bus.client(), bus.subjects.live("many.é")
    inbox = await client.subscribe(subject)
    messages = [
        (subject, b""),
        (subject, b"two\r\nlines"),
        (subject, b"\xff", "_INBOX.a", {"Name": "välue", "Other": "1"}),
        (subject, b"", "", {"Name": "empty"}),
        (subject, b"last"),
    ]
    await client.publish_many(messages)
    for each in messages:
        await client.publish(*each)
    arrived = [await inbox.next_msg(60) for _ in messages * 2]
    seen = [(each.data, each.reply, each.headers) for each in arrived]
    assert seen[: len(messages)] == seen[len(messages) :]
    assert [data for data, _, _ in seen[: len(messages)]] == [each[1] for each in messages]


async def test_one_oversized_message_among_many_keeps_the_connection(bus):
    client, subject = await bus.client(), bus.subjects.live("many")
    with pytest.raises(UnavailableError, match="maximum payload"):
        await bus.publish_all([(subject, bytes(client.max_payload + 1)), (subject, b"")])
    await client.flush()
    assert await bus.client() is client
