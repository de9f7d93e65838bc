"""What a trigger that starts over may take as dealt with, and what it may have missed. No I/O."""

from dataclasses import dataclass
from typing import Self

from schedbus.model.audit import Place
from schedbus.store.queue import Position


@dataclass
class Backlog:
    old: int
    """Events up to this sequence are no news: their keys get low priority."""
    handled: int
    """Up to this sequence, each delete has woken its keys, or no reconcile saw its object."""
    turn: str = ""
    """The watcher's, as of `handled`."""
    unattended: range = range(0)
    """The sequences that came between the last holder and us."""
    _skipped: bool = False
    _half_seen: bool = False

    @classmethod
    def after(cls, stored: Position | None, end: Place, floor: int) -> Self:
        """From the last holder's position, the stream's end, and where the cache's epoch began."""
        if stored is None:
            return cls(end.sequence, min(floor, end.sequence))
        same_stream = stored.incarnation == end.incarnation
        old = min(end.sequence, stored.sequence) if same_stream else end.sequence
        return cls(old, old, stored.turn, range(old + 1, end.sequence + 1))

    def skips(self, tombstone: int) -> bool:
        """Whether the tombstone at this sequence is too old to wake anything by itself."""
        self._skipped |= self.handled < tombstone <= self.old
        return tombstone <= self.old

    def note_update(self, sequence: int) -> None:
        """Only the last holder knew the version before, and the keys that that one would wake."""
        if sequence in self.unattended:
            self._half_seen, self.unattended = True, range(0)

    def read_to(self, sequence: int, turn: str | None) -> bool:
        """Move on, with a marker's turn if one came. Returns whether a resync is called for.

        It is if we skipped a recent tombstone, saw half of an update, or the watcher had a break.
        """
        missed, self._half_seen = self._half_seen, False
        if turn is not None:
            missed, self.turn = missed or self.turn not in ("", turn), turn
        # Not sooner: a successor has to find the tombstones that we skipped.
        if sequence >= self.old:
            missed, self._skipped, self.handled = missed or self._skipped, False, sequence
        return missed
