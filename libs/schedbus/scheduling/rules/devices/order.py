"""Whether the order in which devices are tried could change how many pods get theirs.

The scheduler tries the devices of a slice in order, but before 1.36 the slices in any order.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations

from schedbus.scheduling.rules.devices.offers import Choice, Offer
from schedbus.scheduling.rules.devices.pools import Account, Amounts


def order_matters(choices: Sequence[Choice], left: Amounts) -> bool:
    free = {c: [each for each in c.offers if each.is_available(left)] for c in choices}
    if _versions_differ(free):
        return True
    if all(len({id(each.device.slice) for each in offers}) <= 1 for offers in free.values()):
        return False
    return not (_counters_suffice(free, left) and _interchangeable(free))


def _devices(offers: Sequence[Offer]) -> set[Account]:
    return {each.device.account for each in offers}


def _has_shares(offers: Sequence[Offer]) -> bool:
    return any(each.device.spec.allow_multiple_allocations for each in offers)


def _versions_differ(free: dict[Choice, list[Offer]]) -> bool:
    """On whether one request may have two shares of a device, and what admin access holds."""
    if any(_has_shares(offers) and (c.option.count or 1) > 1 for c, offers in free.items()):
        return True
    if any(each.device.counters for c, offers in free.items() if c.option.admin for each in offers):
        return True
    return any(
        (a.option.admin or b.option.admin) and _devices(free[a]) & _devices(free[b])
        for a, b in combinations(free, 2)
    )


def _counters_suffice(free: dict[Choice, list[Offer]], left: Amounts) -> bool:
    """Whether all the free devices could be in use at once."""
    needed: Counter[Account] = Counter()
    for device in {o.device.account: o.device for each in free.values() for o in each}.values():
        needed.update(dict(device.counters) if device.is_untouched(left) else {})
    return all(left[account] >= amount for account, amount in needed.items())


def _interchangeable(free: dict[Choice, list[Offer]]) -> bool:
    """Whether requests that compete do so for the same devices, under the same constraints."""
    has_alternatives = any("/" in each.option.name for each in free)
    ties = [tie for each in free for tie in each.option.ties]
    if ties and (has_alternatives or any(tie.distinct for tie in ties)):
        return False
    for a, b in combinations(free, 2):
        mine, theirs = _devices(free[a]), _devices(free[b])
        if mine & theirs and (mine != theirs or _has_shares(free[a])):
            return False
        is_linked = mine & theirs or set(a.option.ties) & set(b.option.ties)
        if is_linked and a.option.ties != b.option.ties:
            return False
    return True
