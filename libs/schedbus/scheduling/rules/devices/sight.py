"""Which nodes see which devices of the pools that are not one node's own."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.rules.devices.demand import Claim, options_of
from schedbus.scheduling.rules.devices.filling import Stock
from schedbus.scheduling.rules.devices.pools import Pool, PoolDevice
from schedbus.scheduling.rules.devices.selectors import verdict_of
from schedbus.scheduling.rules.node_selection import matching_rows
from schedbus.scheduling.state.nodes import Groups, Mask


@dataclass(frozen=True)
class Sight:
    groups: Groups
    """Of the nodes that see the same devices."""
    stocks: list[list[Stock]]
    """By group."""
    claims: set[Claim]
    """Those that some of these devices may serve."""

    @property
    def devices(self) -> list[PoolDevice]:
        return [each for stocks in self.stocks for stock in stocks for each in stock.devices]

    @property
    def is_divided(self) -> bool:
        """Whether no two groups draw on the same device or counter."""
        drawn = [
            {
                account
                for stock in stocks
                for each in stock.devices
                for account in (each.account, *dict(each.counters))
            }
            for stocks in self.stocks
        ]
        return sum(map(len, drawn)) == len(set().union(*drawn))


def sight_of(cycle: CycleState, pools: Sequence[Pool], claims: Sequence[Claim]) -> Sight | None:
    """Leaves out the devices that none of these claims could use. None if that is all of them."""
    places: defaultdict[bytes, list[tuple[int, int]]] = defaultdict(list)
    served: set[Claim] = set()
    for number, pool in enumerate(pools):
        cycle.budget.spend(len(pool.devices) * (3 + 4 * len(list(options_of(claims)))))
        for position, device in enumerate(pool.devices):
            if takers := [each for each in claims if _concerns(cycle, each, pool, device)]:
                served.update(takers)
                where = msgspec.json.encode([device.node_name, device.node_selector])
                places[where].append((number, position))
    if not places:
        return None
    members = list(places.values())
    seen: list[list[int]] = [[] for _ in range(len(cycle.index))]
    for place, [(number, position), *_] in enumerate(members):
        rows = np.flatnonzero(reach_of(cycle, pools[number].devices[position])).tolist()
        cycle.budget.spend(1 + len(rows) // 4)
        for row in rows:
            seen[row].append(place)
    groups = Groups.by(map(tuple, seen))
    visible = (sorted(each for p in seen[row] for each in members[p]) for row in groups.first_rows)
    return Sight(groups, [_stocks(cycle, pools, each) for each in visible], served)


def reach_of(cycle: CycleState, device: PoolDevice) -> Mask:
    """The nodes that see a device."""
    if device.node_selector:
        return matching_rows(cycle, device.node_selector.node_selector_terms)
    cycle.budget.spend(5 + len(cycle.index) // 500)
    rows = np.full(len(cycle.index), not device.node_name)
    if device.node_name in cycle.index.rows:
        rows[cycle.index.rows[device.node_name]] = True
    return rows


def _concerns(cycle: CycleState, claim: Claim, pool: Pool, device: PoolDevice) -> bool:
    """A faulty pool of any driver stops a request for all devices."""
    return any(
        (pool.fault and each.count is None)
        or verdict_of(each.selectors, device.driver, device.spec, cycle.budget)
        for each in options_of([claim])
    )


def _stocks(cycle: CycleState, pools: Sequence[Pool], seen: list[tuple[int, int]]) -> list[Stock]:
    cycle.budget.spend(len(seen))
    devices: defaultdict[int, list[PoolDevice]] = defaultdict(list)
    for number, position in seen:
        devices[number].append(pools[number].devices[position])
    return [Stock(pools[number], each) for number, each in devices.items()]
