import pytest

from schedbus.control.workers import free_workers


@pytest.mark.parametrize(
    ("count", "running", "free"),
    [
        pytest.param(3, "", 3, id="idle"),
        pytest.param(3, "aa", 1, id="one namespace may have them all"),
        pytest.param(3, "aaa", 1, id="and then there is a spare"),
        pytest.param(3, "aaab", 0, id="but only one"),
        pytest.param(3, "aab", 0, id="none while they are shared"),
        pytest.param(1, "a", 0, id="one worker means one key at a time"),
        pytest.param(0, "", 0, id="no workers"),
    ],
)
def test_free_workers(count, running, free):
    assert free_workers(count, list(running)) == free
