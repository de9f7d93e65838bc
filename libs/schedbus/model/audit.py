"""Judges a stream's reader against the watcher's markers. No I/O."""

from dataclasses import dataclass
from typing import Literal

Verdict = Literal["confirmed", "unsure", "wrong"]


@dataclass
class Audit:
    """For one unbroken run of reading.

    A marker can differ from our tally for a moment: a later event replaced one that we had yet to
    read. That leaves a gap in the sequences. With no gap since the marker before, we have all.
    """

    sequence: int
    patience: float
    """How long differences may last although there are gaps to explain them."""
    _unbroken: bool = False
    _differs_since: float | None = None

    def read(self, sequence: int) -> None:
        self._unbroken &= sequence == self.sequence + 1
        self.sequence = sequence

    def judge(self, matches: bool, now: float) -> Verdict:
        """Call for each marker, after `read`."""
        unbroken, self._unbroken = self._unbroken, True
        if matches:
            self._differs_since = None
            return "confirmed"
        if self._differs_since is None:
            self._differs_since = now
        return "wrong" if unbroken or now - self._differs_since > self.patience else "unsure"
