import pytest

from schedbus_watcher.pace import LONGEST_PAUSE, Pace


def pauses(rate, seconds=10, batch=1, pace=None):
    pace = pace or Pace()
    return [pace.pause_after(batch, at * batch / rate) for at in range(seconds * rate // batch)]


@pytest.mark.parametrize("rate", [1, 10, 45])
def test_a_calm_watcher_is_published_at_once(rate):
    assert set(pauses(rate)) == {0}


def test_the_pause_grows_with_the_rate_up_to_a_limit():
    found = [max(pauses(rate)) for rate in (60, 100, 300, 1000)]
    assert 0 < found[0] < found[1] < found[2] == pytest.approx(LONGEST_PAUSE)
    assert found[3] == pytest.approx(LONGEST_PAUSE)


def test_the_pauses_of_all_kinds_end_together():
    pace = Pace()
    pace.pause_after(1000, now=0)
    ends = [now + pace.pause_after(1, now) for now in (0.01, 0.05, 0.09, 0.12)]
    assert ends == pytest.approx([0.11, 0.11, 0.11, 0.22])


def test_no_pause_holds_up_a_flood():
    assert set(pauses(10_000, batch=200)) == {0}


def test_a_burst_is_soon_forgotten():
    pace = Pace()
    assert pauses(1000, seconds=1, pace=pace)[-1] > 0
    assert pace.pause_after(1, now=5) == 0
