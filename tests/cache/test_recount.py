"""After any history, the cache equals a recount. The events are made up; NATS and Redis are not."""

import random
from collections import Counter
from datetime import UTC, datetime

import msgspec
import pytest

from schedbus.bus.streams import Stream
from schedbus.kinds import POD
from schedbus.model.errors import NotReadyError
from schedbus.store.feed import Feed
from schedbus.store.layout import decode_totals
from schedbus.store.reader import Cache
from tests.support.objects import pod
from tests.support.streams import applying, publishing
from tests.support.waiting import eventually

NODES = ["a", "a.b", "ab", "c"]
HUGE = 2**53 + 1


class World:
    """Pods as (UID, node, millicores, bytes, phase), and a watcher that publishes them."""

    def __init__(self, publisher, dice):
        self.pods, self.publisher, self.dice, self.version = {}, publisher, dice, 0

    async def change(self, name):
        dice, old, published = self.dice, self.pods.get(name), self.publisher.published
        self.version += 1
        if old and dice.random() < 0.4:
            await self.publisher.send_missed([f"default/{name}"])
            del self.pods[name]
            if dice.random() < 0.5:
                return
            old = None  # Replaced: the same name, a new UID, and perhaps another node.
        uid, node = old[:2] if old else (f"uid-{self.version}", dice.choice(NODES))
        phase = dice.choice(["Pending", "Running", "Running", "Succeeded", "Failed"])
        self.pods[name] = uid, node, dice.choice([0, 1, 250]), dice.choice([0, 7, HUGE]), phase
        body = pod(name, node=node, cpu=f"{self.pods[name][2]}m", memory=str(self.pods[name][3]))
        body["metadata"] |= {"uid": uid, "resourceVersion": str(self.version)}
        raw = msgspec.Raw(msgspec.json.encode(body | {"status": {"phase": phase}}))
        if event := published.saw(published.read(raw), datetime.now(UTC)):
            await self.publisher.send([event] * dice.choice([1, 1, 2]))

    def recount(self):
        totals = {}
        for _, node, cpu, memory, phase in self.pods.values():
            if phase in ("Pending", "Running"):
                totals.setdefault(node, Counter()).update(cpu=cpu, memory=memory, pods=1)
        return {node: dict(+counted) for node, counted in totals.items()}


async def agree(world, store):
    cache, now = Cache(store, 60), datetime.now(UTC)

    async def confirmed():
        await world.publisher.mark("synced", now)
        checkpoint = await cache.checkpoint(POD)
        return checkpoint and checkpoint.confirmed_at == now

    await eventually(confirmed, interval=0.01)
    assert {
        node: each.requested for node, each in (await cache.totals()).items()
    } == world.recount()
    for node in NODES:
        found = {each.metadata.name: each.metadata.uid for each in await cache.pods_on(node)}
        assert found == {name: each[0] for name, each in world.pods.items() if each[1] == node}


async def dump(store):
    keys = await store.command("KEYS", store.key("*"))
    return {key: await store.command("DUMP", key) for key in keys}


async def restore(store, dumped):
    await store.drop_everything()
    for key, value in dumped.items():
        await store.command("RESTORE", key, 0, value)


@pytest.mark.parametrize("seed", range(8))
async def test_the_cache_and_its_mirror_equal_a_recount(bus, store, seed):
    dice, saved, feed, mirror = random.Random(seed), [{}], Feed(store, ["pod"]), {}
    async with publishing(bus, POD) as publisher:
        world = World(publisher, dice)
        for _ in range(6):
            for _ in range(dice.randrange(15)):  # With the cache away, so that events are skipped.
                await world.change(f"p{dice.randrange(12)}")
            async with applying(bus, store, POD):
                for _ in range(dice.randrange(25)):
                    await world.change(f"p{dice.randrange(12)}")
                await agree(world, store)
            change = (await feed.poll())["pod"]
            mirror = ({} if change.whole else mirror) | change.values
            totals = {node: decode_totals(raw).requested for node, raw in mirror.items() if raw}
            assert totals == world.recount()
            saved.append(await dump(store))
            if dice.random() < 0.5:
                await restore(store, dice.choice(saved))  # The events since then are replayed.


async def test_the_mirror_follows_a_writer_that_keeps_no_log(bus, store):
    feed, mirror = Feed(store, ["pod"]), {}
    async with publishing(bus, POD) as publisher:
        world = World(publisher, random.Random(1))
        async with applying(bus, store, POD):
            for logged in (True, False, True):
                for index in range(10):
                    await world.change(f"p{index}")
                await agree(world, store)
                if not logged:
                    await store.command("DEL", store.key("pod", "changes"))
                change = (await feed.poll())["pod"]
                assert change.whole is not logged or not mirror
                mirror = ({} if change.whole else mirror) | change.values
                held = {node: decode_totals(raw).requested for node, raw in mirror.items() if raw}
                assert held == world.recount()


@pytest.mark.parametrize("part", ["objects", "index", "totals"])
async def test_a_lost_key_is_never_read_as_empty(bus, store, part):
    async with publishing(bus, POD) as publisher:
        world = World(publisher, random.Random(1))
        for index in range(10):
            await world.change(f"p{index}")
        async with applying(bus, store, POD):
            await agree(world, store)
        assert await store.command("DEL", store.key("pod", part))
        with pytest.raises(NotReadyError):
            await Cache(store, 60).pods_on("a")
        assert (await Feed(store, ["pod"]).poll())["pod"].checkpoint is None
        async with applying(bus, store, POD):
            await agree(world, store)


async def test_a_tombstone_that_expired_unread_leaves_no_ghost(bus, store):
    stream = Stream(bus, "pod")
    async with publishing(bus, POD) as publisher:
        world = World(publisher, random.Random(1))
        await world.change("ghost")
        async with applying(bus, store, POD):
            await agree(world, store)
        await publisher.send_missed(["default/ghost"])
        world.pods.clear()
        await stream.remove((await stream.info()).state.last_seq)
        async with applying(bus, store, POD):
            await agree(world, store)


async def test_two_writers_at_once_count_nothing_twice(bus, store):
    async with publishing(bus, POD) as publisher:
        world = World(publisher, random.Random(2))
        async with applying(bus, store, POD), applying(bus, store, POD):
            for _ in range(150):
                await world.change(f"p{world.dice.randrange(12)}")
            await agree(world, store)


@pytest.mark.parametrize("size", [2000, pytest.param(100_000, marks=pytest.mark.long)])
@pytest.mark.timeout(1200)
async def test_a_cold_cache_reads_a_sparse_stream_while_writes_go_on(bus, store, size):
    async with publishing(bus, POD) as publisher:
        world = World(publisher, random.Random(3))
        for index in range(size):
            await world.change(f"p{index}")
        for _ in range(size if size < 10_000 else 9 * size):
            await world.change(f"p{int(world.dice.random() ** 3 * size)}")
        async with applying(bus, store, POD):
            for _ in range(500):
                await world.change(f"p{world.dice.randrange(size)}")
            await agree(world, store)
