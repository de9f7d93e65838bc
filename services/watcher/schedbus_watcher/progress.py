"""Up to what time a watch has delivered every change. No I/O.

That a watch closed on time does not show it: the server drops whatever a slow reader had yet to
take, and the next watch brings that. So a busy watch proves its progress by versions, and a quiet
one by its silence.
"""

from dataclasses import dataclass, field
from datetime import datetime, timedelta


def is_before(version: str, other: str) -> bool:
    return version.isdecimal() and other.isdecimal() and int(version) < int(other)


@dataclass
class Progress:
    confirmed_at: datetime
    _goals: list[tuple[datetime, str]] = field(default_factory=list)

    def confirm(self, at: datetime) -> None:
        self.confirmed_at = max(self.confirmed_at, at)
        self._goals = [goal for goal in self._goals if goal[0] > self.confirmed_at]

    def expect(self, version: str, asked_at: datetime) -> None:
        """A consistent read that began at that time found the server at this version."""
        self._goals.append((asked_at, version))

    def reach(self, version: str) -> None:
        """All events up to this version have been published."""
        if reached := [at for at, goal in self._goals if not is_before(version, goal)]:
            self.confirm(max(reached))


@dataclass
class Silences:
    """Those of one watch. They count only if it then closes cleanly."""

    started_at: datetime
    seconds: float
    caught_up_at: datetime | None = None

    def waited(self, since: datetime, until: datetime) -> None:
        on_its_way = timedelta(seconds=min(self.seconds / 10, 1))
        at = min(until, self.started_at + timedelta(seconds=self.seconds)) - on_its_way
        if at >= since:
            self.caught_up_at = at
