"""Binds the claims of new pods as the scheduler would, and keeps account of what they take."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from schedbus.model.quantity import format_amount
from schedbus.scheduling.capacity import Reason
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.rules.volumes.claims import Claim
from schedbus.scheduling.rules.volumes.supply import Offer, Pool, Supply, find_supply
from schedbus.scheduling.rules.volumes.topology import NodeSet, Topology
from schedbus.scheduling.state.nodes import Groups

CAPACITY_USED = "capacity-used"
"""The code of a refusal that the scheduler would not make: it never subtracts from a capacity."""


@dataclass
class Bindings:
    """What one pod takes, or all new pods together."""

    volumes: set[str] = field(default_factory=set)
    spent: Counter[str] = field(default_factory=Counter)
    """Bytes, by CSIStorageCapacity."""
    reach: dict[str, NodeSet] = field(default_factory=dict)
    """By claim, the nodes that can use its volume."""


class Binder:
    def __init__(self, cycle: CycleState) -> None:
        self.cycle, self.topology = cycle, Topology(cycle)
        self._supplies: dict[Claim, Supply] = {}
        self._made = Bindings()
        self._exhausted: Counter[Pool] = Counter()
        """How many of each pool's first offers are known to be taken."""
        self._sizes: dict[str, int] = {}

    def fork(self) -> "Binder":
        other, made = Binder(self.cycle), self._made
        other.topology, other._supplies = self.topology, self._supplies
        other._made = Bindings(set(made.volumes), made.spent.copy(), dict(made.reach))
        return other

    def supply(self, claim: Claim) -> Supply:
        if claim not in self._supplies:
            self._supplies[claim] = find_supply(self.cycle, self.topology, claim)
        return self._supplies[claim]

    def alike(self, claims: Sequence[Claim]) -> Groups:
        """Group the nodes on which these claims fare the same."""
        size = len(self.cycle.index)
        columns: list[Sequence[Hashable]] = [[0] * size]
        for claim in claims:
            supply = self.supply(claim)
            sets = [nodes for nodes, _ in supply.settled]
            sets += (supply.provisionable, self._made.reach.get(claim.key, 0))
            columns += (f"{nodes:0{size}b}"[::-1][:size] for nodes in sets if nodes)
            tables: list[Mapping[int, Hashable]] = [supply.pools, supply.segments]
            tables.append(supply.allowances or {})
            columns += (list(map(table.get, range(size))) for table in tables if table)
        self.cycle.budget.spend(size * len(columns) // 3)
        return Groups.by(zip(*columns, strict=True))

    def plan(self, claims: Sequence[Claim], row: int) -> Bindings | Reason:
        """What a pod with these claims would take on a node, or why it cannot go there."""
        self.cycle.budget.spend(3 + 5 * len(claims))
        plan = Bindings()
        for claim in sorted(claims, key=lambda each: each.size):
            if refusal := self._bind(claim, row, plan):
                return refusal
        return plan

    def commit(self, plan: Bindings) -> None:
        self._made.volumes |= plan.volumes
        self._made.spent.update(plan.spent)
        self._made.reach |= plan.reach

    def exhaust(self, claims: Sequence[Claim], row: int) -> tuple[int, Reason] | None:
        """Bind one pod's own claims over and over on a node: how often, and what ends it."""
        count = 0
        while isinstance(plan := self.plan(claims, row), Bindings):
            if not (plan.volumes or plan.spent):
                return None
            fits = (self._left(key) // size for key, size in plan.spent.items())
            times = 1 if plan.volumes else min(fits)
            plan.spent = Counter({key: size * times for key, size in plan.spent.items()})
            self.commit(plan)
            count += times
        return count, plan

    def _bind(self, claim: Claim, row: int, plan: Bindings) -> Reason | None:
        supply = self.supply(claim)
        if supply.settled:
            return next((why for nodes, why in supply.settled if not nodes >> row & 1), None)
        if (reach := self._made.reach.get(claim.key)) is not None:
            return None if reach >> row & 1 else follows_first_pod(claim)
        offers = (self._smallest(pool, plan) for pool in supply.pools.get(row, ()))
        if offer := min(filter(None, offers), default=None):
            plan.volumes.add(offer.name)
            reach = offer.reach
        elif not supply.provisionable >> row & 1:
            return supply.refusal
        elif refusal := self._spend(claim, supply, row, plan):
            return refusal
        else:
            reach = supply.segments.get(row, supply.provisionable)
        if claim.key:
            plan.reach[claim.key] = reach
        return None

    def _smallest(self, pool: Pool, plan: Bindings) -> Offer | None:
        for at in range(self._exhausted[pool], len(pool.offers)):
            offer = pool.offers[at]
            if offer.name in self._made.volumes:
                self._exhausted[pool] += at == self._exhausted[pool]
            elif offer.name not in plan.volumes:
                return offer
        return None

    def _spend(self, claim: Claim, supply: Supply, row: int, plan: Bindings) -> Reason | None:
        if supply.allowances is None:
            return None
        allowances = supply.allowances.get(row, ())
        for key, size in allowances:
            if size is None:
                return None
            self._sizes[key] = size
            if self._left(key) - plan.spent[key] >= claim.size:
                plan.spent[key] += claim.size
                return None
        cause = f"class {claim.class_name} has no room for {format_amount('storage', claim.size)}"
        return claim.reason(CAPACITY_USED if allowances else "no-capacity", cause)

    def _left(self, key: str) -> int:
        return self._sizes[key] - self._made.spent[key]


def follows_first_pod(claim: Claim) -> Reason:
    return claim.reason("first-pod", "its volume will be where the first pod is")
