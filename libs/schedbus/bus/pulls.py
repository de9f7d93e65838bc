"""When a reader asks its consumer for more messages, and when it gives up. No I/O."""

from dataclasses import dataclass
from typing import NamedTuple

import msgspec

SECOND = 10**9

_MESSAGES = 1000
_BYTES = 16 * 2**20
_SECONDS = 30.0
_PROBE_SECONDS = 2.0
_LATE_EXPIRY = 0.25
_LATE_HEARTBEAT = 1.0
_MOST_SILENCES = 3


class Limits(msgspec.Struct):
    """What a server allows one pull, as a consumer's configuration gives it. 0 is no limit."""

    max_batch: int = 0
    max_bytes: int = 0
    max_expires: int = 0


class Pull(NamedTuple):
    """A request for messages, in the JetStream API's words. Times are nanoseconds."""

    batch: int
    max_bytes: int
    expires: int
    idle_heartbeat: int


@dataclass
class Pulls:
    """Keeps a pull waiting on the server at all times.

    We time each pull ourselves, since NATS 2.9 can let one expire without a word.
    """

    limits: Limits
    heartbeat: float
    number: int = 0
    """Of the latest pull. The end of an earlier one calls for nothing."""
    _batch: int = 0
    _left: int = 0
    _expires_at: float = 0.0
    _beats_every: float = 0.0
    _silences: int = 0

    @property
    def unanswered(self) -> bool:
        return self._silences >= _MOST_SILENCES

    @property
    def fruitless(self) -> bool:
        """Whether the latest pull has brought no message."""
        return self._left == self._batch

    def due(self, now: float) -> Pull | None:
        """The pull to send now, if the latest is spent."""
        if self._left > 0 and now < self._expires_at:
            return None
        # A short pull soon shows whether a new or silent consumer is there.
        seconds = _PROBE_SECONDS if self._silences or not self.number else _SECONDS
        seconds = min(seconds, self.limits.max_expires / SECOND or seconds)
        self.number += 1
        self._batch = self._left = min(_MESSAGES, self.limits.max_batch or _MESSAGES)
        self._expires_at = now + seconds + _LATE_EXPIRY
        self._beats_every = min(self.heartbeat, seconds / 2)
        return Pull(
            batch=self._batch,
            max_bytes=min(_BYTES, self.limits.max_bytes or _BYTES),
            expires=int(seconds * SECOND),
            idle_heartbeat=int(self._beats_every * SECOND),
        )

    def patience(self, now: float) -> float:
        """How long to wait for a message or a heartbeat."""
        return max(min(self._beats_every + _LATE_HEARTBEAT, self._expires_at - now), 0)

    def delivered(self) -> None:
        self._left -= 1
        self._silences = 0

    def answered(self) -> None:
        self._silences = 0

    def ended(self) -> None:
        self._left = 0

    def fell_silent(self) -> None:
        """Silences are counted, not timed, so that a stall of ours is not blamed on the server."""
        self._silences += 1
        self._left = 0
