import asyncio

import pytest

from schedbus.control.writer import Writer
from schedbus.model.resources import PODS
from schedbus.store.throttle import Throttle


@pytest.fixture
def pauses(monkeypatch):
    """What each `wait` would sleep. The limit is one call in 1,000 s, so time barely counts."""
    asked = []

    async def sleep(seconds):
        asked.append(round(seconds, -2))

    monkeypatch.setattr("schedbus.store.throttle.asyncio", type("Stub", (), {"sleep": sleep}))
    return asked


async def test_replicas_share_one_bucket(store, pauses):
    replicas = [Throttle(store, 0.001, 3) for _ in range(3)]
    for throttle in replicas * 2:
        await throttle.wait()
    assert pauses == [1000, 2000, 3000]


async def test_a_dry_run_takes_nothing_from_the_real_one(store, pauses):
    await Throttle(store, 0.001, 1, dry_run=True).wait()
    await Throttle(store, 0.001, 1).wait()
    assert pauses == []


async def test_retry_after_holds_the_other_replicas_too(store, pauses):
    await Throttle(store, 50, 100).hold(60)
    await Throttle(store, 50, 100).wait()
    assert pauses == [100]  # 60 s, to the nearest hundred.


async def test_retry_after_is_honoured_with_the_limit_lifted(store):
    throttle, clock = Throttle(store, 0, 1), asyncio.get_running_loop().time
    started = clock()
    await throttle.hold(0.2)
    await throttle.wait()
    assert clock() - started >= 0.2


async def test_one_reconciles_fan_out_does_not_queue_ahead_of_another(store):
    throttle, sent = Throttle(store, 100, 1), []

    class Api:
        async def get(self, _, key):
            sent.append(key)

    wide, narrow = (Writer(Api(), throttle, dry_run=False) for _ in range(2))
    await asyncio.gather(*(wide.get(PODS, "wide") for _ in range(40)), narrow.get(PODS, "narrow"))
    assert sent.index("narrow") < 20
