"""What a controller has asked the API server to create, and the cache may not show yet.

An owner has slots, each for one child whose name follows from the slot. Creating twice is
therefore harmless, so an open expectation holds nothing up: it only counts as a child.
"""

from collections.abc import Iterable, Mapping, Set
from datetime import datetime, timedelta
from typing import Self

import msgspec

# A child can come and go unseen, so after this long the API server is asked again.
CACHE_PATIENCE = timedelta(seconds=5)
# kube-apiserver gives up on a request after a minute.
REQUEST_LIFETIME = timedelta(seconds=60)


class Child(msgspec.Struct, frozen=True):
    slot: str
    since: datetime


class Expectations(msgspec.Struct, omit_defaults=True):
    """One owner's record, to keep in `Context.memory`."""

    owner_version: str = ""
    """The owner's resourceVersion when the last pass ended."""
    in_doubt: dict[str, datetime] = msgspec.field(default_factory=dict)
    """Slots whose create may have been sent, and was not answered."""
    unseen: dict[str, Child] = msgspec.field(default_factory=dict)
    """By UID, the children that exist but were not in the cache."""

    def clear_seen(self, cached_uids: Set[str]) -> None:
        self.unseen = {uid: child for uid, child in self.unseen.items() if uid not in cached_uids}

    def complete(self, owner_version: str, now: datetime) -> bool:
        """Whether the cache and `unseen` hold every child. If not, list them and `reset`.

        The version exposes a record that was lost, rolled back, or overwritten by a worker that
        woke from a freeze.
        """
        return (
            self.owner_version == owner_version
            and not self.in_doubt
            and all(now < child.since + CACHE_PATIENCE for child in self.unseen.values())
        )

    def reset(self, live: Mapping[str, str], cached_uids: Set[str], now: datetime) -> None:
        """Start again from a live list, given as the slot of each UID."""
        filled = set(live.values())
        self.unseen = {
            uid: Child(slot, now) for uid, slot in live.items() if uid not in cached_uids
        }
        self.in_doubt = {
            slot: since
            for slot, since in self.in_doubt.items()
            if slot not in filled and now < since + REQUEST_LIFETIME
        }

    def intending(self, slots: Iterable[str], now: datetime) -> Self:
        """A copy to store before creating, so that a worker that dies leaves its slots in doubt."""
        return msgspec.structs.replace(self, in_doubt=self.in_doubt | dict.fromkeys(slots, now))

    def doubt(self, slot: str, now: datetime) -> None:
        self.in_doubt[slot] = now

    def confirm(self, slot: str, uid: str, now: datetime) -> None:
        self.in_doubt.pop(slot, None)
        self.unseen[uid] = Child(slot, now)

    def next_expiry(self) -> datetime | None:
        times = [since + REQUEST_LIFETIME for since in self.in_doubt.values()]
        times += [child.since + CACHE_PATIENCE for child in self.unseen.values()]
        return min(times, default=None)
