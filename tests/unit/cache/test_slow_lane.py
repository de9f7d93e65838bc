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
    asker = asyncio.create_task(SlowLane().run("key", 0, work))
    await eventually(lambda: work.steps > 3)
    before = work.steps
    work.ended.wait(0.05)  # Blocks the loop, and leaves the interpreter free.
    assert work.steps - before <= 1
    work.finish.set()
    assert await asker == "done"


async def test_askers_share_work_even_after_the_first_has_left():
    lane, work = SlowLane(), Work()
    first, second = (asyncio.create_task(lane.run("key", 0, work)) for _ in range(2))
    await eventually(lambda: work.steps)
    first.cancel()
    await asyncio.wait([first])
    work.finish.set()
    assert (await second, work.runs) == ("done", 1)
    assert (await lane.run("key", 0, work), work.runs) == ("done", 2)


async def test_work_that_nobody_waits_for_ends():
    work = Work()
    asker = asyncio.create_task(SlowLane().run("key", 0, work))
    await eventually(lambda: work.steps)
    asker.cancel()
    await eventually(work.ended.is_set)


async def test_an_error_reaches_the_asker():
    def fail(_pause):
        raise InputError("no")

    with pytest.raises(InputError, match="no"):
        await SlowLane().run("key", 0, fail)


async def test_a_question_about_a_newer_state_gets_its_own_answer_after_the_first():
    lane, old, new = SlowLane(), Work(), Work()
    first = asyncio.create_task(lane.run("key", 1, old))
    second = asyncio.create_task(lane.run("key", 2, new))
    await eventually(lambda: old.steps > 10)
    assert new.runs == 0
    old.finish.set()
    new.finish.set()
    await asyncio.gather(first, second)
    assert (old.runs, new.runs) == (1, 1)


async def test_cheap_work_goes_first_even_in_a_full_lane():
    lane, work = SlowLane(), Work()
    askers = [asyncio.create_task(lane.run(key, 0, work)) for key in range(MAX_JOBS)]
    await eventually(lambda: work.steps > 10 * MAX_JOBS)

    def cheap(pause):
        before = work.steps
        for _ in range(5):
            pause()
        return work.steps - before

    assert await lane.run("one more", 0, cheap) <= 1  # The job that gave way may take a last step.
    work.finish.set()
    ends = await asyncio.gather(*askers, return_exceptions=True)
    [refusal] = [each for each in ends if each != "done"]
    assert isinstance(refusal, NotReadyError)
    assert "busy with" in str(refusal)
