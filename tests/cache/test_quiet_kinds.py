"""A kind in which nothing happens gets no markers, and what goes wrong is still found."""

import asyncio
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from functools import partial

import msgspec
import pytest

from schedbus import NODE
from schedbus.bus.jetstream import Reply, call
from schedbus.bus.streams import Stream, streams_of
from schedbus.model.errors import NotReadyError, UnavailableError
from schedbus.runtime.clock import Clock
from schedbus.runtime.health import TaskHealth
from schedbus.runtime.patrol import Patrol
from schedbus.runtime.tasks import stop
from schedbus.store.reader import Cache
from tests.support.clock import FakeClock
from tests.support.streams import applying, publishing
from tests.support.waiting import eventually


async def put(publisher, name):
    raw = msgspec.json.encode({"metadata": {"name": name, "uid": name, "resourceVersion": "1"}})
    async with publisher.lock:
        sighting = publisher.published.read(msgspec.Raw(raw))
        await publisher.send([publisher.published.saw(sighting, datetime.now(UTC))])


class Watcher:
    def __init__(self, bus, publisher):
        self.publisher, self.stream = publisher, Stream(bus, "node")
        self.confirmed_at, self.looks = datetime.now(UTC), 0

    async def look(self):
        self.looks += 1
        return await streams_of(self.stream.bus)

    async def end(self):
        """Where the stream ends after a good many patrols."""
        later = self.looks + 10
        await eventually(lambda: self.looks > later)
        return (await self.stream.info()).state.last_seq


@asynccontextmanager
async def watching(bus):
    async with publishing(bus, NODE) as publisher:
        watcher = Watcher(bus, publisher)
        await put(publisher, "a")
        await publisher.mark("synced", watcher.confirmed_at)
        patrol = Patrol(watcher.look, 0.01)
        watcher.task = asyncio.create_task(publisher.maintain(lambda: watcher.confirmed_at, patrol))
        patrolling = asyncio.create_task(patrol.run(TaskHealth("patrol")))
        try:
            yield watcher
        finally:
            await stop(watcher.task, patrolling)


async def holds(store, *names):
    async def check():
        try:
            return await Cache(store, 60).keys(NODE) == list(names)
        except NotReadyError:
            return False

    await eventually(check)


async def test_a_marker_is_written_only_when_it_has_news(bus):
    async with watching(bus) as watcher:
        stream = watcher.stream

        async def marked_after(sequence):
            return (await stream.last(stream.marker_subject)).sequence > sequence

        assert await watcher.end() == 2
        await put(watcher.publisher, "b")
        await eventually(partial(marked_after, 3))
        end = await watcher.end()
        assert await watcher.end() == end
        watcher.confirmed_at += timedelta(seconds=1)
        await eventually(partial(marked_after, end))


@pytest.mark.parametrize("harm", ["DELETE", "PURGE", "MSG.DELETE", "a stranger's message"])
async def test_the_watcher_notices_harm_to_a_quiet_stream(bus, harm):
    async with watching(bus) as watcher:
        await watcher.end()
        if harm.isupper():
            body = {"seq": 1} if harm == "MSG.DELETE" else {}
            await call(bus, f"STREAM.{harm}.{watcher.stream.name}", body, Reply)
        else:
            await bus.request(bus.subjects.state("node", "", "a"), b"garbage")
        with pytest.raises(UnavailableError):
            await asyncio.wait_for(watcher.task, 60)


@pytest.mark.parametrize("lost", [("state",), ("node", "objects")], ids=":".join)
async def test_the_cache_notices_a_loss_in_redis_with_no_marker_to_prompt_it(bus, store, lost):
    async with watching(bus) as watcher, applying(bus, store, NODE):
        await holds(store, "a")
        await store.command("DEL", store.key(*lost))
        await holds(store, "a")
        assert await watcher.end() == 2


async def test_rebuilds_of_a_stream_that_never_adds_up_grow_further_apart(bus, store):
    class Hurried(FakeClock):
        """Every pause passes at once. NATS's answers take real time, so waits for them do too."""

        wait = Clock.wait

        async def sleep(self, seconds):
            self.step(seconds)

    clock, asked_at = Hurried(), []
    async with publishing(bus, NODE) as publisher:
        publisher.published.tally.add(1)
        await publisher.mark("synced", datetime.now(UTC))

    def note(_subject, _data):
        asked_at.append(clock.monotonic())

    async with (
        bus.subscription(bus.subjects.control("relist.node"), note),
        applying(bus, store, NODE, clock=clock) as health,
    ):
        await eventually(lambda: len(asked_at) >= 12)
        assert "even after a rebuild" in health.problems(bus.cluster)["node"]
    assert asked_at[11] - asked_at[9] >= 30
    with pytest.raises(NotReadyError, match="syncing"):
        await Cache(store, 60).keys(NODE)
