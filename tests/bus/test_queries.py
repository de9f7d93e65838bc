"""Work for a query ends with its deadline or its asker."""

import asyncio

import pytest

from schedbus.bus import askers
from schedbus.bus.connection import Bus
from schedbus.bus.queries import Endpoint, answering, ask
from schedbus.model.errors import UnavailableError
from tests.support.waiting import eventually


class Work:
    """Answers `quick` at once, and anything else when it is told to."""

    def __init__(self):
        self.running = 0
        self.finish = asyncio.Event()

    async def __call__(self, data, _max_bytes):
        self.running += 1
        try:
            if data != b'"quick"':
                await self.finish.wait()
            return data
        finally:
            self.running -= 1


@pytest.fixture
async def work(settings, monkeypatch):
    monkeypatch.setattr(askers, "DEFAULT_SECONDS", askers.MAX_SECONDS)
    work = Work()
    async with (
        Bus(settings, service=True) as bus,
        answering(bus, {"work": Endpoint(work, turn_seconds=0.001)}),
    ):
        await bus.flush()
        yield work


async def as_released(bus, timeout=300):
    """A request without headers, as a client of 0.1.0 sends it."""
    return await bus.request(bus.subjects.query("work"), b"{}", timeout)


async def as_ours(bus, timeout=300):
    return await ask(bus, "work", {}, timeout)


@pytest.mark.parametrize("asking", [as_ours, as_released])
async def test_work_ends_when_its_asker_disconnects(asking, work, bus, settings):
    async with Bus(settings) as leaver:
        calls = [asyncio.create_task(asking(leaver)) for _ in range(32)]
        await eventually(lambda: work.running >= 32)
        assert await ask(bus, "work", "quick", 30) == b'"quick"'
    await eventually(lambda: work.running == 0)
    for call in calls:
        call.cancel()
    await asyncio.gather(*calls, return_exceptions=True)


async def test_work_ends_when_its_call_is_cancelled_and_not_before(work, bus):
    staying = [asyncio.create_task(asking(bus)) for asking in (as_ours, as_released)]
    await eventually(lambda: work.running == 2)
    leaving = asyncio.create_task(ask(bus, "work", "mine", 300))
    await eventually(lambda: work.running >= 3)
    before = work.running
    leaving.cancel()
    await eventually(lambda: work.running < before)
    work.finish.set()
    ours, released = await asyncio.gather(*staying)
    assert (ours, released.data) == (b"{}", b"{}")


async def test_our_own_timeout_is_an_error_and_ends_the_work(work, bus):
    with pytest.raises(UnavailableError, match="no answer in time"):
        await as_ours(bus, timeout=0.2)
    await eventually(lambda: work.running == 0)


@pytest.mark.parametrize(
    ("headers", "default"),
    [
        pytest.param({askers.TIMEOUT_HEADER: "0.1"}, 300, id="the asker's"),
        pytest.param(None, 0.1, id="the default"),
    ],
)
async def test_work_ends_at_the_deadline(headers, default, work, bus, monkeypatch):
    monkeypatch.setattr(askers, "DEFAULT_SECONDS", default)
    reply = await bus.request(bus.subjects.query("work"), b"{}", 30, headers)
    assert reply.headers["Nats-Service-Error-Code"] == "503"
    assert reply.headers["Nats-Service-Error"] == "no answer within the deadline of 0.1 s"
    await eventually(lambda: work.running == 0)


async def test_a_flood_does_not_keep_another_asker_at_its_end(bus, settings):
    started = []

    async def note(data, _max_bytes):
        started.append(data)
        await asyncio.sleep(0)
        return data

    subject = bus.subjects.query("note")
    async with Bus(settings) as cache, answering(cache, {"note": Endpoint(note)}):
        await cache.flush()
        client = await bus.client()
        for number in range(300):
            await client.publish(subject, b"flood", f"_INBOX.flooder.{number}")
        await bus.request(subject, b"other", 30)
    assert started.index(b"other") < 150
