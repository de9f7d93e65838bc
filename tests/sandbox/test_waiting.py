"""A wait that passed too easily would hollow out every test."""

import pytest

from tests.support.waiting import eventually


def asserts():
    assert 1 + 1 == 3, "arithmetic"


async def finds_nothing():
    return {}.get("key")


@pytest.mark.parametrize(
    ("check", "shown"),
    [
        pytest.param(asserts, "arithmetic", id="a failed assertion"),
        pytest.param(list, r"returned \[\]", id="an empty value"),
        pytest.param(lambda: None, "returned None", id="a lambda's None"),
        pytest.param(lambda: finds_nothing(), "returned None", id="a lookup's None"),
    ],
)
async def test_a_wait_fails_with_the_last_failure(check, shown):
    with pytest.raises(AssertionError, match=shown):
        await eventually(check, timeout=0)


async def test_a_check_that_only_asserts_passes_once_it_stops_failing():
    left = [1, 2, 3]

    async def check():
        left.pop()
        assert not left

    await eventually(check, interval=0)
    assert left == []
