"""How old a confirmation is, when no two machines need agree on the time. No I/O.

An age is only ever a difference on one clock. It is handed from the watcher's clock to NATS's, to
the reader's and to Redis's, and whatever a round trip leaves open counts as age.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from schedbus.model.events import Marker

SKEW_TOLERANCE = 5.0
"""Seconds by which two clocks may differ before we say so, and correct for it."""


@dataclass(frozen=True)
class ClockReading:
    """What a server's clock showed at some moment between two of our monotonic times."""

    time: datetime
    asked: float
    answered: float

    def earliest(self, at: float) -> datetime:
        """The least that the server's clock can show at that monotonic time."""
        return self.time + timedelta(seconds=at - self.answered)

    def latest(self, at: float) -> datetime:
        return self.time + timedelta(seconds=at - self.asked)


@dataclass(frozen=True)
class Confirmation:
    """When the API server last showed that a watch was current."""

    monotonic: float
    """On our own monotonic clock. This alone decides staleness."""
    time: datetime
    """For people to read."""


def skew_of(marker: Marker, stored_at: datetime) -> float:
    """Seconds by which the watcher's clock is ahead of NATS's."""
    return (marker.time - (marker.stream_time or stored_at)).total_seconds()


def confirmation_of(
    marker: Marker, stored_at: datetime, nats: ClockReading, now: datetime, monotonic: float
) -> Confirmation | None:
    """None if it has no age that can be told, as when a clock has gone back since."""
    if marker.confirmed_at is None:
        return None
    written_at = min(marker.stream_time or stored_at, stored_at)
    before, since = marker.time - marker.confirmed_at, nats.latest(monotonic) - written_at
    if min(before, since).total_seconds() < -SKEW_TOLERANCE:
        return None
    age = max(before, timedelta()) + max(since, timedelta())
    if marker.stream_time is None:
        # Such a marker cannot show how long it took to reach NATS, so the worse reading holds.
        age = max(age, now - marker.confirmed_at)
    # Of the watcher's clock, NATS's and ours, one that is wrong is outvoted.
    agreed = sorted([marker.confirmed_at, written_at - before, now - age])[1]
    skewed = abs((marker.confirmed_at - agreed).total_seconds()) > SKEW_TOLERANCE
    return Confirmation(monotonic - age.total_seconds(), agreed if skewed else marker.confirmed_at)
