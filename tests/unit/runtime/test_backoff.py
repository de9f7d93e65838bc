import asyncio

import pytest

from schedbus.runtime.backoff import Backoff
from tests.support.clock import FakeClock


@pytest.mark.parametrize(
    ("lifetimes", "starts"),
    [
        pytest.param([0] * 7, [0, 0, 1, 3, 7, 15, 23], id="gaps double up to the longest"),
        pytest.param([3] * 6, [0, 3, 6, 9, 13, 21], id="time already spent counts"),
        pytest.param([0, 0, 0, 40, 0, 0], [0, 0, 1, 3, 43, 43], id="a calm spell forgives"),
    ],
)
async def test_repeats_are_spaced_out(lifetimes, starts):
    clock, seen = FakeClock(), []
    backoff = Backoff(1, 8, clock)

    async def repeat():
        for seconds in lifetimes:
            await backoff.wait()
            seen.append(clock.monotonic())
            backoff.record()
            await clock.sleep(seconds)

    await asyncio.gather(repeat(), clock.advance(100))
    assert seen == starts
