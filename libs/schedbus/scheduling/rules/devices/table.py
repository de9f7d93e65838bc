"""Every pool, and a stamp for each node that changes whenever its own devices or their use do."""

import copy
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np

from schedbus.kinds.devices import RESOURCECLAIM, RESOURCESLICE
from schedbus.model.devices import PoolID, ResourceClaim
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.rules.devices.pools import Pool, build_pool
from schedbus.scheduling.state.cluster import ClusterState
from schedbus.scheduling.state.nodes import INT64_MAX, Ints, rearranged
from schedbus.scheduling.state.table import Changes, Table

T = TypeVar("T", bound=Hashable)

_MAX_QUESTIONS = 128


class ByRow(NamedTuple, Generic[T]):
    """A value for each row, where few values differ."""

    numbers: Ints
    values: list[T]

    def ints(self, of: Callable[[T], int]) -> Ints:
        return np.array([of(each) for each in self.values], dtype=np.int64)[self.numbers]

    def updated(self, rows: Sequence[int], values: Sequence[T]) -> "ByRow[T]":
        known = {value: number for number, value in enumerate(self.values)}
        numbers = self.numbers.copy()
        numbers[list(rows)] = [known.setdefault(each, len(known)) for each in values]
        used = np.bincount(numbers, minlength=len(known)) > 0
        kept = [value for value, is_used in zip(known, used.tolist(), strict=True) if is_used]
        return ByRow((np.cumsum(used) - 1)[numbers], kept)


class Memo:
    """Answers about nodes, by their stamps. They hold in any state, so all forks share them."""

    def __init__(self) -> None:
        self._answers: dict[Hashable, tuple[Ints, ByRow[Any]]] = {}

    def answers(
        self, question: Hashable, stamps: Ints, answer: Callable[[list[int]], Sequence[T]]
    ) -> ByRow[T]:
        """`answer` is asked only about the rows whose stamps this question has not met."""
        before, found = self._answers.get(question) or (stamps[:0], ByRow(stamps[:0], []))
        if len(before) == len(stamps):
            new = before != stamps
        elif len(before):
            order = np.argsort(before)
            sources = order[np.searchsorted(before, stamps, sorter=order) % len(before)]
            new, found = before[sources] != stamps, ByRow(found.numbers[sources], found.values)
        else:
            new, found = np.ones(len(stamps), dtype=np.bool_), ByRow(np.zeros_like(stamps), [])
        if rows := np.flatnonzero(new).tolist():
            found = found.updated(rows, answer(rows))
            # A new dict, as another thread may be reading this one.
            recent = [each for each in self._answers.items() if each[0] != question]
            self._answers = dict(
                [*recent[1 - _MAX_QUESTIONS :], (question, (stamps.copy(), found))]
            )
        return found


class DeviceTable(Table):
    def __init__(self) -> None:
        self.pools: dict[PoolID, Pool] = {}
        self.by_node: dict[str, tuple[Pool, ...]] = {}
        """In name order. The pools that several nodes may see are under the empty name."""
        self.stamps: Ints = np.zeros(0, dtype=np.int64)
        self.memo = Memo()
        self._memo_of_evictions = Memo()
        """Apart, or a question that is asked with and without them would forget both answers."""

    def update(self, state: ClusterState, changes: Changes) -> None:
        slices, claims = state.objects(RESOURCESLICE), state.objects(RESOURCECLAIM)
        moved = set(changes.nodes if self.by_node else ())
        for pool in _changed_pools(state, changes):
            own = slices.find("pool", pool)
            moved |= self._put(
                pool, build_pool(pool, own, claims.find("pool", pool)) if own else None
            )
        self._stamp(state, moved)

    def without(
        self, state: ClusterState, released: Mapping[str, ResourceClaim], budget: Budget
    ) -> Self:
        """A table in which these claims hold nothing."""
        other, moved = self.copy(), set()
        other.memo = self._memo_of_evictions
        pools = {(each.driver, each.pool) for claim in released.values() for each in claim.held}
        budget.spend(len(self.pools) // 20 + 10 * len(pools))
        for pool in pools & self.pools.keys():
            moved |= other._put(pool, self.pools[pool].without(released, budget))
        other._stamp(state, moved)
        return other

    def pools_of(self, node: str) -> tuple[Pool, ...]:
        return self.by_node.get(node, ())

    def rearrange(self, sources: Ints) -> None:
        self.stamps = rearranged(self.stamps, sources)

    def copy(self) -> Self:
        other = copy.copy(self)
        other.pools, other.by_node = dict(self.pools), dict(self.by_node)
        other.stamps = self.stamps.copy()
        return other

    def _put(self, pool: PoolID, new: Pool | None) -> set[str]:
        """Returns the nodes that had or have it."""
        if (old := self.pools.pop(pool, None)) and (
            others := tuple(each for each in self.by_node.pop(old.node) if each is not old)
        ):
            self.by_node[old.node] = others
        if new:
            self.pools[pool] = new
            together = sorted((*self.pools_of(new.node), new), key=lambda each: each.id)
            self.by_node[new.node] = tuple(together)
        return {each.node for each in (old, new) if each}

    def _stamp(self, state: ClusterState, nodes: Iterable[str]) -> None:
        rows = state.index.rows
        for name in nodes:
            if name in rows:
                self.stamps[rows[name]] = sum(p.digest for p in self.pools_of(name)) % INT64_MAX


def _changed_pools(state: ClusterState, changes: Changes) -> set[PoolID]:
    slices, claims = state.objects(RESOURCESLICE), state.objects(RESOURCECLAIM)
    pools = set()
    for key, old_slice in changes.of(RESOURCESLICE).items():
        pools |= {each.pool for each in (old_slice, slices.get(key)) if each}
    for key, old_claim in changes.of(RESOURCECLAIM).items():
        for claim in filter(None, (old_claim, claims.get(key))):
            pools |= {(each.driver, each.pool) for each in claim.held}
    return pools
