"""A waker on a stream, a cache and a queue in memory, in time that the test moves."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

import msgspec
import pytest

from schedbus import NODE, on
from schedbus.bus import cursor
from schedbus.bus.reader import Entry
from schedbus.control.waker import Waker
from schedbus.model.errors import UnavailableError
from schedbus.runtime.health import TaskHealth
from schedbus.runtime.tasks import stop
from tests.support.clock import START, FakeClock

MANY = [f"key-{number}" for number in range(2500)]


def keys_of(node):
    return MANY if node.key == "hub" else [node.metadata.labels["key"]]


class World:
    """Plays the waker's stream, cache and queue."""

    marker_subject, controller = "marker", "test"

    def __init__(self):
        self.clock, self.task = FakeClock(), None
        self.messages, self.end, self.news = {}, 0, asyncio.Event()
        self.epoch, self.floor, self.cache_at = "epoch", 0, None
        self.stored, self.fresh, self.resync, self.resyncs = None, [], [], 0
        self.writes_left = float("inf")

    def publish(self, subject, **fields):
        self.end += 1
        data = msgspec.json.encode({"v": 1, "cluster": "", "kind": "", "time": START} | fields)
        self.messages[subject] = Entry(self.end, subject, data)
        self.news.set()

    def put(self, name, how="added", key=None):
        meta = {"name": name, "uid": name, "resourceVersion": str(self.end)}
        obj = {"metadata": meta | {"labels": {"key": key or name}}}
        views = dict.fromkeys(("views", "entered", "left"), ())
        self.publish(name, type=how, namespace="", object=obj, **meta, **views)

    def mark(self, turn="one"):
        blank = dict.fromkeys(("hash", "clusterUid", "informerMode"), "")
        self.publish("marker", state="synced", count=0, confirmedAt=None, turn=turn, **blank)

    async def start(self):
        """A new holder takes over. What was woken before is forgotten."""
        await self.stop()
        self.fresh, self.resync = [], []
        triggers = [on(NODE, keys_of)]
        waker = Waker(NODE, triggers, self, self, self, self.remembered, 300, 2, self.clock)
        self.task = asyncio.create_task(waker.run(TaskHealth("test")))
        await self.clock.advance(1)

    async def stop(self):
        await stop(*filter(None, [self.task]))

    async def remembered(self):
        return ()

    @asynccontextmanager
    async def read(self, _stream, after, **_):
        async def batches(after):
            while True:
                while after == self.end:
                    await self.news.wait()
                    self.news.clear()
                batch = sorted(each for each in self.messages.values() if each.sequence > after)
                after = self.end
                yield batch

        yield batches(after)

    async def info(self):
        identity, state = SimpleNamespace(incarnation="i"), SimpleNamespace(last_seq=self.end)
        return SimpleNamespace(identity=identity, state=state, config={})

    async def checkpoint(self, _kind):
        at = self.end if self.cache_at is None else self.cache_at
        return SimpleNamespace(incarnation="i", epoch=self.epoch, floor=self.floor, sequence=at)

    async def register(self):
        pass

    async def position(self, _kind):
        return self.stored

    async def ask_for_resync(self):
        self.resyncs += 1

    async def resync_request(self):
        return self.resyncs

    async def advance(self, _kind, step, cache, fresh, resync):
        self.writes_left -= 1
        if self.writes_left < 0 or step[0] != self.stored or cache[0] != self.epoch:
            raise UnavailableError("refused")
        self.stored = step[1]
        self.fresh += fresh
        self.resync += resync


@pytest.fixture
async def world(monkeypatch):
    """With a waker that has dealt with the nodes `hub` and `a`."""
    world = World()
    monkeypatch.setattr(cursor, "read", world.read)
    world.put("hub")
    world.put("a")
    world.mark()
    await world.start()
    assert (world.fresh, world.resync, world.resyncs) == ([], [*MANY, "a"], 0)
    world.resync.clear()
    yield world
    await world.stop()


@pytest.mark.parametrize("chunks", [0, 1, 2])
async def test_a_delete_wakes_all_its_keys_whenever_the_holder_dies(world, chunks):
    world.writes_left = chunks
    world.put("hub", "deleted")
    await world.clock.advance(0.5)
    assert (world.task.done(), len(world.fresh)) == (True, 1000 * chunks)
    world.writes_left = float("inf")
    await world.start()
    assert world.fresh == MANY


@pytest.mark.parametrize(
    ("meanwhile", "fresh", "resyncs"),
    [
        pytest.param(lambda w: None, [], 0, id="what was dealt with has low priority"),
        pytest.param(lambda w: w.mark(), [], 0, id="a marker is no news"),
        pytest.param(lambda w: w.put("b"), ["b"], 0, id="an add"),
        pytest.param(lambda w: w.put("a", "deleted"), ["a"], 0, id="a delete"),
        pytest.param(lambda w: w.put("a", "updated", "z"), ["z"], 1, id="old keys are unknown"),
        pytest.param(lambda w: w.mark("two"), [], 1, id="the watcher had a break"),
        pytest.param(lambda w: setattr(w, "epoch", "new"), [], 1, id="the cache was rebuilt"),
    ],
)
async def test_what_a_successor_makes_of_the_gap(world, meanwhile, fresh, resyncs):
    await world.stop()
    meanwhile(world)
    await world.start()
    assert (world.fresh, world.resyncs) == (fresh, resyncs)
    assert set(MANY) <= set(world.resync)


@pytest.mark.parametrize(("floor", "resyncs"), [(3, 1), (4, 0)])
async def test_with_no_position_a_tombstone_counts_if_the_cache_held_its_object(
    world, floor, resyncs
):
    await world.stop()
    world.put("a", "deleted")
    world.mark()
    world.stored, world.floor = None, floor
    await world.start()
    assert (world.fresh, world.resyncs) == ([], resyncs)


async def test_a_first_holder_that_dies_early_leaves_the_tombstones_to_the_next(world):
    await world.stop()
    world.put("a", "deleted")
    world.stored, world.floor, world.cache_at = None, 3, 3
    await world.start()
    assert world.stored is not None
    world.cache_at = None
    await world.start()
    assert world.fresh == ["a"]


async def test_no_key_is_woken_before_the_cache_has_its_event(world):
    world.cache_at = world.end
    world.put("b")
    await world.clock.advance(10)
    assert world.fresh == []
    world.cache_at = None
    await world.clock.advance(0.1)
    assert world.fresh == ["b"]


@pytest.mark.parametrize(
    ("asked", "seconds", "resynced"), [(False, 297, False), (False, 300, True), (True, 2, True)]
)
async def test_a_quiet_kind_resyncs_on_time_or_when_asked(world, asked, seconds, resynced):
    world.resyncs += asked
    await world.clock.advance(seconds)
    assert world.resync == [*MANY, "a"] * resynced


@pytest.mark.parametrize(("field", "value"), [("stored", None), ("epoch", "new")])
async def test_a_quiet_kind_notices_what_redis_has_lost(world, field, value):
    setattr(world, field, value)
    await world.clock.advance(2)
    assert isinstance(world.task.exception(), UnavailableError)
