"""Up to what time a watch has delivered every change. No I/O.

Silence proves nothing: a proxy can swallow events, and an API server's cache can stall for minutes
while its watches close on time. The only proof is a consistent read that the watch has caught up
with.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from schedbus.kube.watch import WatchEvent

_GROWTH = {"ADDED": 1, "DELETED": -1}


def growth(changes: Iterable[WatchEvent]) -> int:
    return sum(_GROWTH.get(each.type, 0) for each in changes)


def is_before(version: str, other: str) -> bool:
    return version.isdecimal() and other.isdecimal() and int(version) < int(other)


def has_reached(version: str, goal: str) -> bool:
    """Versions that are not numbers can only be equal."""
    return version == goal or is_before(goal, version)


@dataclass(frozen=True)
class Census:
    """What a consistent read of a kind found, in all of its objects or in the first few."""

    asked_at: float
    version: str
    count: int | None
    """How many objects there are, if the server said."""
    newest: str
    """The latest version among the objects that were read. Empty if there were none."""
    complete: bool


@dataclass
class Progress:
    """A watch's position. Times are monotonic."""

    confirmed_at: float
    version: str
    count: int
    """The objects at `version`, whether they are published or not."""
    _pending: list[Census] = field(default_factory=list)

    @property
    def behind(self) -> bool:
        """Whether a read has shown a change that the watch has yet to deliver."""
        return any(map(self._differs_from, self._pending))

    def expect(self, census: Census) -> None:
        self._pending = [*self._pending[-9:], census]
        self._confirm()

    def advance(self, version: str, added: int = 0) -> None:
        """All events up to this version are published. They added so many objects, net."""
        self.version = version
        self.count += added
        if self._pending:
            self._confirm()

    def _confirm(self) -> None:
        reached = [each.asked_at for each in self._pending if self._has_caught_up_with(each)]
        self.confirmed_at = max([self.confirmed_at, *reached])
        self._pending = [each for each in self._pending if each.asked_at > self.confirmed_at]

    def _has_caught_up_with(self, census: Census) -> bool:
        # If no object is newer than our version, we hold them all; if as many, we hold no other.
        agrees = census.complete and not self._differs_from(census)
        return agrees or has_reached(self.version, census.version)

    def _differs_from(self, census: Census) -> bool:
        newer = bool(census.newest) and not has_reached(self.version, census.newest)
        return newer or census.count not in (None, self.count)
