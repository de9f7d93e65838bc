"""Staleness when clocks disagree. NATS and Redis are real, and have this machine's clock."""

import asyncio
from contextlib import aclosing
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from schedbus import NODE, Stale, Synced, follow
from schedbus.bus.streams import Stream
from schedbus.bus.writer import write
from schedbus.model.errors import NotReadyError
from schedbus.runtime.clock import SYSTEM_CLOCK, Clock
from schedbus.status import gather_status
from schedbus.store.reader import Cache, checkpoints
from tests.support.streams import applying, publishing
from tests.support.waiting import eventually

HOUR = 3600


class SkewedClock(Clock):
    def __init__(self, seconds):
        self.skew = timedelta(seconds=seconds)

    def now(self):
        return datetime.now(UTC) + self.skew


async def confirmed(store):
    async def checkpoint():
        found = (await checkpoints(store)).get("node")
        return found and found.confirmed_at and found

    return await eventually(checkpoint)


async def first_notice(settings):
    async with aclosing(follow(NODE, settings)) as notices, asyncio.timeout(60):
        return type(await anext(notices))


async def is_refused(store, stale_after):
    try:
        await Cache(store, stale_after).keys(NODE)
    except NotReadyError:
        return True
    return False


@pytest.mark.parametrize("skew", [HOUR, -HOUR])
@pytest.mark.parametrize("machine", ["watcher", "cache", "reader"])
@pytest.mark.parametrize(("age", "stale"), [(0, False), (100, True)])
async def test_every_reader_knows_the_true_age(
    bus, store, settings, monkeypatch, machine, skew, age, stale
):
    clocks = dict.fromkeys(("watcher", "cache", "reader"), Clock()) | {machine: SkewedClock(skew)}
    monkeypatch.setattr(SYSTEM_CLOCK, "now", clocks["reader"].now)
    truth = datetime.now(UTC) - timedelta(seconds=age)
    async with publishing(bus, NODE, clocks["watcher"]) as publisher:
        await publisher.mark("synced", clocks["watcher"].now() - timedelta(seconds=age))
    async with applying(bus, store, NODE, clock=clocks["cache"]):
        checkpoint = await confirmed(store)

    assert abs(checkpoint.confirmed_at - truth) < timedelta(seconds=30)
    assert await is_refused(store, 60) == stale
    assert await first_notice(settings) is (Stale if stale else Synced)
    status = await gather_status(bus, store, 60)
    assert status.kinds[1].state == ("stale" if stale else "synced")
    told = [each for each in status.problems if each.startswith("clock skew")]
    way = "ahead of" if skew > 0 else "behind"
    assert [each.endswith(f" s {way} NATS") for each in told] == [True] * (machine == "watcher")


@pytest.mark.parametrize("released", [False, True], ids=["our marker", "a marker of 0.1"])
async def test_the_last_word_of_a_watcher_that_was_ahead_grows_old(bus, store, released):
    clock, stream = SkewedClock(HOUR), Stream(bus, "node")
    async with publishing(bus, NODE, clock) as publisher:
        await publisher.mark("synced", clock.now())
    if released:
        marker = msgspec.json.decode((await stream.last(stream.marker_subject)).data)
        del marker["streamTime"]
        async with write(stream, 1) as writer:
            await writer.append([(stream.marker_subject, msgspec.json.encode(marker))])
    async with applying(bus, store, NODE):
        assert (await confirmed(store)).clock_skew == pytest.approx(HOUR, abs=30)
    await eventually(lambda: is_refused(store, 0.3))

    await store.drop_everything()
    async with applying(bus, store, NODE):
        await confirmed(store)
    assert await is_refused(store, 0.3), "reading it again makes it no younger"


@pytest.mark.parametrize(("age", "stale"), [(0, False), (100, True), (-HOUR, True)])
async def test_a_checkpoint_of_0_1_is_judged_by_our_own_clock(bus, store, age, stale):
    async with publishing(bus, NODE) as publisher:
        await publisher.mark("synced", datetime.now(UTC))
    async with applying(bus, store, NODE):
        await confirmed(store)
    stored = msgspec.json.decode(await store.command("HGET", store.key("state"), "node"))
    del stored["confirmedInRedis"], stored["clockSkew"]
    stored["confirmedAt"] = datetime.now(UTC) - timedelta(seconds=age)
    await store.command("HSET", store.key("state"), "node", msgspec.json.encode(stored))
    assert await is_refused(store, 60) == stale
