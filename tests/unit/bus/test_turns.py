import asyncio

import pytest

from schedbus.bus.turns import MAX_WAITING_COST, Turns
from schedbus.model.errors import NotReadyError

NEVER = 3600


async def order_of(*queries):
    """Each query is a name, whose first letter is the asker, and a size. All wait together."""
    turns, started = Turns(NEVER), []

    async def run(name, size):
        async with turns.take(name[0], size):
            started.append(name)

    async with turns.take("earlier", 0):
        tasks = [asyncio.create_task(run(*each)) for each in queries]
        await asyncio.sleep(0)
    results = await asyncio.gather(*tasks, return_exceptions=True)
    assert all(each is None or isinstance(each, NotReadyError) for each in results)
    return " ".join(started)


@pytest.mark.parametrize(
    ("queries", "expected"),
    [
        pytest.param([("a1", 9), ("a2", 9), ("a3", 9)], "a1 a2 a3", id="equals keep their order"),
        pytest.param([("a", 16_000), ("b", 16_000), ("c", 9)], "c a b", id="cheap goes first"),
        pytest.param([("a1", 16_000), ("a2", 9)], "a2 a1", id="also within one asker"),
        pytest.param(
            [("a1", 9), ("a2", 9), ("a3", 9), ("b1", 9), ("b2", 9)],
            "a1 b1 a2 b2 a3",
            id="askers take turns",
        ),
        pytest.param(
            [("a1", MAX_WAITING_COST // 2), ("a2", MAX_WAITING_COST // 2), ("b", 9)],
            "b a1",
            id="the last in line is turned away",
        ),
    ],
)
async def test_order(queries, expected):
    assert await order_of(*queries) == expected


async def test_a_costly_query_is_not_passed_for_ever():
    turns, started = Turns(NEVER), []

    async def run(asker, size, times):
        for _ in range(times):
            async with turns.take(asker, size):
                started.append(asker)
                await asyncio.sleep(0)

    await asyncio.gather(*(run(name, 0, 50) for name in "abc"), run("costly", 16_000, 1))
    assert started.index("costly") < 20


async def test_a_long_query_gives_up_its_turn_and_goes_on():
    turns = Turns(0.001)
    async with asyncio.timeout(30), turns.take("a", 0), turns.take("a", 0):
        pass


@pytest.mark.parametrize("called", [False, True], ids=["while it waits", "as its turn comes"])
async def test_a_cancelled_query_holds_nobody_up(called):
    turns = Turns(NEVER)

    async def run():
        async with turns.take("a", 0):
            return "ran"

    async with turns.take("earlier", 0):
        first, second = asyncio.create_task(run()), asyncio.create_task(run())
        await asyncio.sleep(0)
        if not called:
            first.cancel()
            await asyncio.wait([first])
    first.cancel()
    assert await asyncio.wait_for(second, 30) == "ran"
