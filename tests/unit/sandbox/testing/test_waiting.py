"""A wait that passed too easily would hollow out every test."""

from contextlib import nullcontext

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


@pytest.mark.parametrize("prefix", ["def", "async def"])
@pytest.mark.parametrize(
    ("body", "passes"),
    [
        ("assert not found", True),
        ("if not found: return\n assert False", True),
        ("with nullcontext(): assert not found", True),
        ("try: assert not found\n finally: found.clear()", True),
        ("for each in found: assert each", True),
        ("def inner(): return 1\n assert inner()", True),
        ("return found.get(1)", False),
        ("if found: return True", False),
        ("return found or None", False),
        ("return 1 if found else None", False),
        ("with nullcontext(): return found.get(1)", False),
    ],
)
async def test_none_passes_only_if_nothing_is_returned_and_no_source_is_needed(
    prefix, body, passes
):
    scope = {"found": {}, "nullcontext": nullcontext}
    exec(f"{prefix} check():\n {body}", scope)
    with nullcontext() if passes else pytest.raises(AssertionError, match="returned None"):
        assert await eventually(scope["check"], timeout=0) is None
