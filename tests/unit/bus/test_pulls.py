import pytest

from schedbus.bus.pulls import SECOND, Limits, Pulls


def waiting(heartbeat=5):
    """With a pull of the usual length, sent at 0."""
    pulls = Pulls(Limits(), heartbeat)
    pulls.due(0)
    pulls.ended()
    assert pulls.due(0).expires == 30 * SECOND
    return pulls


@pytest.mark.parametrize(
    ("happens", "now", "due"),
    [
        pytest.param([], 29, False, id="one pull at a time"),
        pytest.param(["delivered"] * 999, 1, False, id="while it has room"),
        pytest.param(["delivered"] * 1000, 1, True, id="a full one is followed"),
        pytest.param(["ended"], 1, True, id="so is one that the server ended"),
        pytest.param(["delivered"] * 600, 31, True, id="and one that expired without a word"),
        pytest.param(["fell_silent"], 6, True, id="a missed heartbeat calls for another"),
    ],
)
def test_when_a_pull_is_due(happens, now, due):
    pulls = waiting()
    for each in happens:
        getattr(pulls, each)()
    assert bool(pulls.due(now)) == due


@pytest.mark.parametrize(("now", "expected"), [(0, 6), (29, 1.25), (99, 0)])
def test_no_wait_outlasts_a_heartbeat_or_the_pull(now, expected):
    assert waiting().patience(now) == expected


@pytest.mark.parametrize(
    ("happens", "unanswered"),
    [
        pytest.param(["fell_silent"], False, id="one silence may be our own stall"),
        pytest.param(["fell_silent"] * 3, True, id="three are the server's"),
        pytest.param(["fell_silent", "fell_silent", "answered", "fell_silent"], False, id="a word"),
    ],
)
def test_when_to_give_up(happens, unanswered):
    pulls = waiting()
    for each in happens:
        getattr(pulls, each)()
    assert pulls.unanswered == unanswered


def test_a_pull_keeps_within_the_servers_limits():
    pulls = Pulls(Limits(max_batch=500, max_bytes=4096, max_expires=SECOND), heartbeat=5)
    assert pulls.due(0) == (500, 4096, SECOND, SECOND // 2)
