import pytest

from schedbus_watcher.progress import Census, Progress


def census(version="900", count=3, newest="90", complete=True, at=20):
    return Census(at, version, count, newest, complete)


@pytest.mark.parametrize(
    ("found", "verdict"),
    [
        pytest.param(census(), "confirmed", id="the same objects, though the server has moved on"),
        pytest.param(census("100", None, "", False), "confirmed", id="the server has not moved"),
        pytest.param(census(count=4, newest="101"), "behind", id="an object was added"),
        pytest.param(census(newest="101"), "behind", id="one was changed, or replaced"),
        pytest.param(census(count=2), "behind", id="one was deleted"),
        pytest.param(census(complete=False), "unknown", id="an equal count hides changes"),
        pytest.param(census(count=4, complete=False), "behind", id="a count that differs tells"),
        pytest.param(census(count=None, complete=False), "unknown", id="no count"),
        pytest.param(census("xyz", newest="abc"), "behind", id="versions that have no order"),
    ],
)
def test_what_a_read_says_of_three_objects_at_version_100(found, verdict):
    progress = Progress(0, "100", 3)
    progress.expect(found)
    assert (progress.confirmed_at == 20, progress.behind) == (
        verdict == "confirmed",
        verdict == "behind",
    )


def test_a_watch_that_lags_is_confirmed_as_far_as_it_has_got():
    progress = Progress(0, "100", 3)
    progress.expect(census("900", complete=False, at=20))
    progress.expect(census("1800", complete=False, at=40))
    for version, seconds in (("899", 0), ("900", 20), ("1799", 20), ("2000", 40)):
        progress.advance(version)
        assert progress.confirmed_at == seconds


def test_the_event_that_a_read_had_seen_confirms_that_read():
    progress = Progress(0, "100", 3)
    progress.expect(census(count=4, newest="101"))
    progress.advance("101", added=1)
    assert (progress.confirmed_at, progress.behind) == (20, False)


def test_a_confirmation_is_never_taken_back():
    progress = Progress(0, "100", 3)
    progress.expect(census(at=39))
    progress.expect(census(at=30))
    assert progress.confirmed_at == 39
