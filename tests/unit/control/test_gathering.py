import asyncio

import pytest

from schedbus.control.gathering import Gathering
from tests.support.clock import settle


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr("schedbus.control.gathering.LONGEST_WAIT", 3600)


async def join(gathering, busy):
    worker = asyncio.create_task(gathering.join(busy))
    await settle()
    return worker


@pytest.mark.parametrize("busy", [0, 1, 7])
async def test_a_few_workers_never_wait(patient, busy):
    assert (await join(Gathering(), busy)).done()


async def test_a_quarter_of_the_busy_workers_leave_together_each_time(patient):
    gathering = Gathering()
    for _ in range(2):
        early = [await join(gathering, 12) for _ in range(2)]
        assert not any(each.done() for each in early)
        last = await join(gathering, 12)
        assert all(each.done() for each in (*early, last))


async def test_a_worker_leaves_alone_if_nobody_comes():
    gathering = Gathering()
    for _ in range(2):
        worker = asyncio.create_task(gathering.join(100))
        await asyncio.wait([worker], timeout=60)
        assert worker.done()


async def test_a_cancelled_worker_takes_no_other_with_it(patient):
    gathering = Gathering()
    cancelled, waiting = await join(gathering, 12), await join(gathering, 12)
    cancelled.cancel()
    await settle()
    assert not waiting.done()
    await join(gathering, 12)
    assert waiting.result() is None
