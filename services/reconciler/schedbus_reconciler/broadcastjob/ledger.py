"""What one pass over a job leaves for the next. Losing it costs one live list."""

from datetime import datetime, timedelta

import msgspec

from schedbus.control.expectations import Expectations

# A pass reads all of a job's pods. Resting in proportion makes one pass serve many pod events,
# and keeps a large job from using up a core and the shared API budget.
_REST_FOR_EACH_POD = timedelta(microseconds=250)
_LONGEST_REST = timedelta(seconds=1)


class Ledger(msgspec.Struct, omit_defaults=True):
    job_uid: str
    expected: Expectations = msgspec.field(default_factory=Expectations)
    """Its slots are nodes."""
    refused: dict[str, datetime] = msgspec.field(default_factory=dict)
    """When each node's pod was last refused."""
    warned: frozenset[str] = frozenset()
    """The reasons of the warnings that were given, and still hold."""
    resting_until: datetime | None = None

    def rest(self, pods: int, now: datetime) -> None:
        self.resting_until = now + min(pods * _REST_FOR_EACH_POD, _LONGEST_REST)

    def rest_left(self, now: datetime) -> timedelta | None:
        """None too if it is longer than any rest, as it can be by another replica's clock."""
        left = (self.resting_until or now) - now
        return left if timedelta(0) < left <= _LONGEST_REST else None
