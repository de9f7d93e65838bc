from datetime import UTC, datetime, timedelta

import pytest

from schedbus_watcher.progress import Progress, Silences


def at(seconds):
    return datetime(2030, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)


def test_a_watch_that_lags_is_confirmed_as_far_as_it_has_got():
    progress = Progress(at(0))
    progress.expect("900", at(20))
    progress.expect("1800", at(40))
    for version, seconds in (("899", 0), ("900", 20), ("1799", 20), ("2000", 40)):
        progress.reach(version)
        assert progress.confirmed_at == at(seconds)


def test_a_confirmation_is_never_taken_back():
    progress = Progress(at(0))
    progress.expect("900", at(20))
    progress.confirm(at(39))
    progress.reach("900")
    progress.confirm(at(30))
    assert progress.confirmed_at == at(39)


@pytest.mark.parametrize(
    ("waits", "expected"),
    [
        pytest.param([(0, 20.2)], at(19), id="a quiet watch, but for what may be on its way"),
        pytest.param([(0, 6), (6.5, 6.6), (25, 25)], at(5), id="a burst that outlasts the watch"),
        pytest.param([(0, 0.5), (9, 9.5), (19.5, 20)], None, id="a watch that is never quiet"),
        pytest.param([(3, 300)], at(19), id="a stall of our own"),
        pytest.param([(22, 30)], None, id="a wait after the server has stopped sending"),
    ],
)
def test_silence_shows_that_a_watch_had_caught_up(waits, expected):
    silences = Silences(at(0), 20)
    for since, until in waits:
        silences.waited(at(since), at(until))
    assert silences.caught_up_at == expected
