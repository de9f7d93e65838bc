"""Which replicas count as alive, and whether the others still count us. No I/O."""

import math
from collections.abc import Iterable

from schedbus.model.status import Replica

BEAT_SECONDS = 1.0
LEASE_SECONDS = 6.0


class Membership:
    """One replica's view. Times are of its own monotonic clock."""

    def __init__(self, me: Replica) -> None:
        self.me = me
        self.announce_at = -math.inf
        self._peers: dict[tuple[str, str], tuple[Replica, float]] = {}
        self._announced_at = -math.inf
        self._echoed_at = -math.inf

    @property
    def replicas(self) -> list[Replica]:
        return [self.me, *(replica for replica, _ in self._peers.values())]

    def lapsed(self, now: float) -> bool:
        """By the time we cannot hear ourselves, the others have given our duties away."""
        return now > self._echoed_at + LEASE_SECONDS

    def forget_peers(self) -> None:
        self._peers.clear()

    def joined(self, roll: Iterable[Replica], now: float) -> None:
        """What a peer has said itself since we asked is newer than the roll."""
        for replica in roll:
            if _key(replica) != _key(self.me):
                self._peers.setdefault(_key(replica), (replica, now))
        self._echoed_at, self.announce_at = now, -math.inf

    def announced(self, now: float) -> None:
        self._announced_at, self.announce_at = now, now + BEAT_SECONDS

    def heard(self, replica: Replica, now: float) -> None:
        key = _key(replica)
        if key == _key(self.me):
            if not self.lapsed(now):
                # Peers expire only now. Our echo shows that we have read all that came before it,
                # so a stall of our own never makes them look dead.
                self._echoed_at, limit = now, self._announced_at - LEASE_SECONDS
                self._peers = {key: peer for key, peer in self._peers.items() if peer[1] > limit}
        elif replica.leaving:
            self._peers.pop(key, None)
        else:
            if key not in self._peers:
                self.announce_at = -math.inf  # Introduce ourselves at once.
            self._peers[key] = (replica, now)


def _key(replica: Replica) -> tuple[str, str]:
    return replica.service, replica.id
