"""The devices of all nodes, as the new pods of one question leave them."""

from collections.abc import Sequence

import msgspec
import numpy as np
import xxhash

from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.rules.devices.cel_text import Fact
from schedbus.scheduling.rules.devices.demand import Claim, facts_read_by, options_of
from schedbus.scheduling.rules.devices.filling import Filling, Outcome, Stock
from schedbus.scheduling.rules.devices.pools import Amounts, Pool
from schedbus.scheduling.rules.devices.selectors import seen_of
from schedbus.scheduling.rules.devices.sight import Sight, reach_of
from schedbus.scheduling.rules.devices.table import ByRow, DeviceTable
from schedbus.scheduling.rules.devices.taints import TaintRules
from schedbus.scheduling.state.nodes import Ints, Mask


class Allocator:
    """Thousands of nodes have few shapes that one claim can tell apart, and each is solved once."""

    def __init__(self, cycle: CycleState, table: DeviceTable, rules: TaintRules) -> None:
        self.cycle, self.table = cycle, table
        self.reach: dict[str, Mask] = {}
        """By key, where each shared claim that a new pod has allocated keeps its pods."""
        self._rules = rules
        self._left: Amounts = {}
        """The accounts that new pods have drawn on."""
        self._drawn: set[int] = set()
        """The rows that have new pods."""
        self._fillings: dict[tuple[int, tuple[Claim, ...]], Filling] = {}

    def waiting(self, claims: Sequence[Claim]) -> tuple[Claim, ...]:
        return tuple(each for each in claims if each.shared_as not in self.reach)

    def outcomes(self, claims: Sequence[Claim], sight: Sight | None) -> ByRow[Outcome]:
        """For each node, as if no other took any pod."""
        claims = self.waiting(claims)

        def solve(rows: list[int]) -> list[Outcome]:
            shapes = self._shapes(claims)
            if sight:
                shapes = shapes * len(sight.groups) + sight.groups.of_rows
            _, firsts, alike = np.unique(shapes[rows], return_index=True, return_inverse=True)
            left = self._left_of_shared() if sight else {}
            found = [self._new_filling(claims, sight, rows[at]).outcome(left) for at in firsts]
            self.cycle.budget.spend(len(rows))
            return [found[each] for each in alike.tolist()]

        stamps = self.table.stamps
        self.cycle.budget.spend(20 + len(stamps) // 100)
        if sight:
            rows = list(range(len(stamps)))
            found = ByRow[Outcome](np.zeros_like(stamps), []).updated(rows, solve(rows))
        else:
            found = self.table.memo.answers(_digest([claims, self._rules]), stamps, solve)
        if drawn := sorted(self._drawn):
            now = [self._filling(claims, sight, row).outcome(self._left) for row in drawn]
            found = found.updated(drawn, now)
        return found

    def outcome_of(self, claims: Sequence[Claim], stocks: Sequence[Stock]) -> Outcome:
        filling = Filling(self.waiting(claims), stocks, self._rules, self.cycle.budget)
        return filling.outcome(self._left)

    def room(self, claims: Sequence[Claim], sight: Sight | None, row: int, wanted: int) -> int:
        filling = self._filling(self.waiting(claims), sight, row)
        return filling.fill(filling.left_after(self._left), wanted)

    def take(self, claims: Sequence[Claim], sight: Sight | None, row: int, count: int) -> None:
        filling = self._filling(self.waiting(claims), sight, row)
        left = filling.left_after(self._left)
        if not filling.fill(left, count):
            return
        self._left |= left
        self._drawn.add(row)
        for key, devices in filling.given.items():
            reach = np.logical_and.reduce([reach_of(self.cycle, each) for each in devices])
            if any(each.spec.binds_to_node for each in devices):
                reach = np.arange(len(reach)) == row
            self.reach[key] = reach

    def _left_of_shared(self) -> Amounts:
        pools = self.table.pools
        return {account: n for account, n in self._left.items() if not pools[account.pool].node}

    def _filling(self, claims: tuple[Claim, ...], sight: Sight | None, row: int) -> Filling:
        if (row, claims) not in self._fillings:
            self._fillings[row, claims] = self._new_filling(claims, sight, row)
        return self._fillings[row, claims]

    def _new_filling(self, claims: Sequence[Claim], sight: Sight | None, row: int) -> Filling:
        stocks = [Stock(each, each.devices) for each in self._pools_on(row)]
        if sight:
            stocks += sight.stocks[sight.groups.of_row[row]]
            stocks.sort(key=lambda each: each.pool.id)
        return Filling(claims, stocks, self._rules, self.cycle.budget)

    def _pools_on(self, row: int) -> tuple[Pool, ...]:
        return self.table.pools_of(self.cycle.index.names[row])

    def _shapes(self, claims: Sequence[Claim]) -> Ints:
        """By row, a number that two nodes share only if their own devices serve these alike."""
        facts = facts_read_by(claims, self.cycle.budget)
        read = None if facts is None else sorted(facts)
        sized = any(each.capacity for each in options_of(claims))

        def describe(rows: list[int]) -> list[int]:
            pools = map(self._pools_on, rows)
            return [_digest([self._shape(each, read, sized) for each in own]) for own in pools]

        question = _digest([read, sized, self._rules])
        return self.table.memo.answers(question, self.table.stamps, describe).numbers

    def _shape(self, pool: Pool, facts: list[Fact] | None, sized: bool) -> object:
        budget = self.cycle.budget
        budget.spend(10 + len(pool.devices) * (3 + (8 if facts is None else len(facts))))
        numbers = {account: number for number, account in enumerate(pool.left)}
        devices = [
            (
                seen_of(pool.id[0], each.spec, facts),
                each.spec.capacity if sized or each.spec.allow_multiple_allocations else None,
                each.counters and [(numbers.get(account), n) for account, n in each.counters],
                self._rules.taints_of(each, budget),
                bool(each.spec.binding_conditions),
            )
            for each in pool.devices
        ]
        sizes = [len(each.spec.devices) for each in pool.slices]
        return pool.fault, sizes, list(pool.left.values()), devices


def _digest(value: object) -> int:
    return xxhash.xxh3_128_intdigest(msgspec.json.encode(value))
