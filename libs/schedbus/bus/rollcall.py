"""Asks the running replicas who is there."""

from collections.abc import Iterable

import msgspec

from schedbus.bus.connection import Bus
from schedbus.model.errors import UnavailableError
from schedbus.model.status import Replica

ROLL_CALL = "rollcall"


async def call_roll(bus: Bus) -> list[Replica]:
    """Every replica knows them all, so the first answer will do."""
    await bus.client()
    try:
        reply = await bus.request(bus.subjects.control(ROLL_CALL), b"", timeout=1.5)
        return msgspec.json.decode(reply.data, type=list[Replica])
    except (UnavailableError, ValueError):
        await bus.flush()  # Raises if it is NATS that is silent.
        return []


def watched_kinds(replicas: Iterable[Replica]) -> list[str]:
    """The kinds that some watcher offers. Empty if none is running."""
    offers = (replica.offers for replica in replicas if replica.service == "watcher")
    return list(dict.fromkeys(kind for kinds in offers for kind in kinds))


def unwatched(kinds: frozenset[str], replicas: Iterable[Replica]) -> frozenset[str]:
    """Those that the watchers leave out. With no watcher running we cannot tell, and say none."""
    offers = [each.offers for each in replicas if each.service == "watcher" and each.offers]
    return kinds.difference(*offers) if offers else frozenset()


def is_unwatched(kind: str, replicas: Iterable[Replica]) -> bool:
    return bool(unwatched(frozenset([kind]), replicas))
