"""Judges a stream's reader: whether it may go on, and whether it has all. No I/O."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Verdict = Literal["confirmed", "unsure", "wrong"]


class Place(NamedTuple):
    """How far someone has read a stream."""

    incarnation: str
    sequence: int


def discontinuity(place: Place, incarnation: str, end: int) -> str | None:
    """Why a reader cannot go on from its place in a stream that now ends at `end`."""
    if place.incarnation != incarnation:
        return "the stream is a new one"
    return "the stream went back" if place.sequence > end else None


@dataclass
class Audit:
    """For one unbroken run of reading.

    A marker can differ from our tally for a moment: a later event replaced one that we had yet to
    read. That leaves a gap in the sequences, and a message after the marker. Without both, we have
    all that there is.
    """

    sequence: int
    _unbroken: bool = False
    _differs_since: float | None = None

    def read(self, sequence: int) -> None:
        self._unbroken &= sequence == self.sequence + 1
        self.sequence = sequence

    def judge(self, matches: bool, now: float, patience: float, end: int) -> Verdict:
        """Call for each marker, after `read`, with the sequence at which the stream ends now.

        `patience` is how long differences may last although there are gaps to explain them.
        """
        unbroken, self._unbroken = self._unbroken, True
        if matches:
            self._differs_since = None
            return "confirmed"
        if self._differs_since is None:
            self._differs_since = now
        explained = not unbroken and end > self.sequence
        return "unsure" if explained and now - self._differs_since <= patience else "wrong"
