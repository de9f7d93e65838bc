"""A confirmation's age, whichever clock is wrong. Times are seconds from the true start."""

import itertools
from datetime import timedelta

import pytest

from schedbus.model.events import Marker
from schedbus.model.freshness import ClockReading, confirmation_of, skew_of
from tests.support.clock import START

HOUR = 3600


def at(seconds):
    return START + timedelta(seconds=seconds)


def marker(confirmed, time, stream_time):
    names = dict.fromkeys(("cluster", "kind", "hash", "cluster_uid", "informer_mode"), "")
    times = {"confirmed_at": confirmed, "time": time, "stream_time": stream_time}
    times = {name: None if value is None else at(value) for name, value in times.items()}
    return Marker(v=1, state="synced", count=0, **names, **times)


def read(*, watcher=0, nats=0, reader=0, stored=3, now=10, released=False):
    """Confirmed at 0 and written at 3. Each keyword that names a machine is its clock's error."""
    written = marker(watcher, 3 + watcher, None if released else 3 + nats)
    reading = ClockReading(at(now + nats), asked=now, answered=now)
    return confirmation_of(written, at(stored + nats), reading, at(now + reader), now)


@pytest.mark.parametrize(
    ("watcher", "nats", "reader"), list(itertools.product((-HOUR, 0, HOUR), repeat=3))
)
def test_no_skew_changes_an_age(watcher, nats, reader):
    assert read(watcher=watcher, nats=nats, reader=reader).monotonic == 0


@pytest.mark.parametrize("machine", ["watcher", "nats", "reader"])
@pytest.mark.parametrize("error", [-HOUR, HOUR])
def test_one_wrong_clock_does_not_move_the_time_that_is_shown(machine, error):
    assert read(**{machine: error}).time == at(0)


def test_a_small_difference_leaves_the_watchers_time_as_it_is():
    assert read(watcher=2).time == at(2)


def test_a_marker_that_waited_in_a_frozen_server_is_no_younger_for_it():
    assert read(stored=100, now=101) == read()


@pytest.mark.parametrize(
    ("how", "age"),
    [
        pytest.param({}, 10, id="clocks in step"),
        pytest.param({"watcher": HOUR}, 10, id="a watcher that is ahead"),
        pytest.param({"nats": HOUR}, 10, id="NATS is ahead"),
        pytest.param({"stored": 9}, 10, id="slow to be stored"),
        pytest.param({"watcher": -HOUR}, HOUR + 10, id="behind looks the same as slow"),
    ],
)
def test_a_marker_without_the_streams_time_is_never_too_young(how, age):
    assert 10 - read(released=True, **how).monotonic == age


@pytest.mark.parametrize(
    ("written", "nats_now"),
    [
        pytest.param(marker(None, 3, 3), 10, id="never confirmed"),
        pytest.param(marker(HOUR, 3, 3), 10, id="the watcher's clock went back"),
        pytest.param(marker(0, 3, 3), -HOUR, id="NATS's clock went back"),
    ],
)
def test_an_age_that_cannot_be_told_confirms_nothing(written, nats_now):
    assert confirmation_of(written, at(3), ClockReading(at(nats_now), 10, 10), at(10), 10) is None


def test_what_a_round_trip_leaves_open_counts_as_age():
    reading = ClockReading(at(10), asked=9, answered=11)
    assert (reading.earliest(20), reading.latest(20)) == (at(19), at(21))
    assert confirmation_of(marker(0, 3, 3), at(3), reading, at(11), 11).monotonic == -1


@pytest.mark.parametrize("stream_time", [3, None])
def test_the_skew_is_the_watchers_against_nats(stream_time):
    assert skew_of(marker(HOUR, HOUR + 3, stream_time), at(3)) == HOUR
