"""Who should do what. Every replica works this out alike from the same announcements."""

from collections import Counter
from collections.abc import Iterable

from schedbus.model.status import Replica


def assign(replicas: Iterable[Replica]) -> dict[str, str]:
    """The replica for each duty: spread evenly, and moved only where that evens things out."""
    able: dict[str, list[Replica]] = {}
    for replica in sorted(replicas, key=lambda each: each.id):
        for duty in replica.offers:
            able.setdefault(duty, []).append(replica)

    owners = {
        duty: holder
        for duty, candidates in able.items()
        if (holder := next((each.id for each in candidates if duty in each.holds), None))
    }
    load = Counter(owners.values())

    def idlest(duty: str) -> str:
        return min((each.id for each in able[duty]), key=load.__getitem__)

    for duty in able:
        if duty not in owners:
            owners[duty] = idlest(duty)
            load[owners[duty]] += 1

    # The lightest duties come last, and are the cheapest to move.
    while duty := next((d for d in reversed(able) if load[owners[d]] > load[idlest(d)] + 1), ""):
        load[owners[duty]] -= 1
        owners[duty] = idlest(duty)
        load[owners[duty]] += 1
    return owners


def to_hold(me: Replica, peers: Iterable[Replica]) -> set[str]:
    """My duties, but for those that another replica has yet to let go of."""
    others = [peer for peer in peers if peer.id != me.id and peer.service == me.service]
    taken = {duty for peer in others for duty in peer.holds} - set(me.holds)
    return {duty for duty, owner in assign([me, *others]).items() if owner == me.id} - taken
