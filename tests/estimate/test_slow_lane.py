import asyncio
import threading

import pytest

from schedbus.model.errors import InputError, NotReadyError
from schedbus_cache.slow_lane import MAX_JOBS, SlowLane
from tests.support.waiting import eventually


class Work:
    """Goes on until it is told to finish."""

    def __init__(self):
        self.runs = self.steps = 0
        self.finish, self.ended = threading.Event(), threading.Event()

    def __call__(self, pause):
        self.runs += 1
        try:
            while not self.finish.is_set():
                self.steps += 1
                pause()
        finally:
            self.ended.set()
        return "done"


async def test_work_waits_while_the_loop_is_busy():
    work = Work()
    asker = asyncio.create_task(SlowLane().run("key", work))
    await eventually(lambda: work.steps > 3)
    before = work.steps
    work.ended.wait(0.05)  # Blocks the loop, and leaves the interpreter free.
    assert work.steps - before <= 1
    work.finish.set()
    assert await asker == "done"


async def test_askers_share_work_even_after_the_first_has_left():
    lane, work = SlowLane(), Work()
    first, second = (asyncio.create_task(lane.run("key", work)) for _ in range(2))
    await eventually(lambda: work.steps)
    first.cancel()
    await asyncio.wait([first])
    work.finish.set()
    assert (await second, work.runs) == ("done", 1)
    assert (await lane.run("key", work), work.runs) == ("done", 2)


async def test_work_that_nobody_waits_for_ends():
    work = Work()
    asker = asyncio.create_task(SlowLane().run("key", work))
    await eventually(lambda: work.steps)
    asker.cancel()
    await eventually(work.ended.is_set)


async def test_an_error_reaches_the_asker():
    def fail(_pause):
        raise InputError("no")

    with pytest.raises(InputError, match="no"):
        await SlowLane().run("key", fail)


async def test_the_queue_is_bounded():
    lane, work = SlowLane(), Work()
    askers = [asyncio.create_task(lane.run(key, work)) for key in range(MAX_JOBS)]
    await eventually(lambda: work.steps)
    with pytest.raises(NotReadyError, match="busy with"):
        await lane.run("one more", work)
    work.finish.set()
    assert await asyncio.gather(*askers) == ["done"] * MAX_JOBS
