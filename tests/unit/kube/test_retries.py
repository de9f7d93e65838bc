import asyncio

import pytest

from schedbus.kube import ApiError
from schedbus.kube.retries import with_retries
from tests.support.clock import FakeClock


@pytest.mark.parametrize(
    ("answers", "asked_at", "succeeds"),
    [
        pytest.param([(429, "3")], [0, 3], True, id="Retry-After is honoured"),
        pytest.param([(429, "86400")], [0, 60], True, id="within reason"),
        pytest.param([(500, ""), (504, ""), (429, "")], [0, 0, 0.25, 0.75], True, id="backs off"),
        pytest.param([(503, "1")], [0, 1], True, id="a 503 that asks for it"),
        pytest.param([(503, "")], [0], False, id="one that does not: the server may be away"),
        pytest.param([(410, "")], [0], False, id="an expired list has to start again"),
        pytest.param([(429, "5")] * 20, list(range(0, 55, 5)), False, id="ten retries at most"),
    ],
)
async def test_a_read_is_repeated_while_the_server_is_overloaded(answers, asked_at, succeeds):
    clock, asked, left = FakeClock(), [], list(answers)

    async def read():
        asked.append(clock.monotonic())
        if left:
            raise ApiError("GET", b"", *left.pop(0))
        return "page"

    task = asyncio.create_task(with_retries(read, clock=clock))
    await clock.advance(100)
    assert (asked, task.exception() is None) == (asked_at, succeeds)
