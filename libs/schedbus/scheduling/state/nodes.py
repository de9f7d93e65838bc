"""The nodes in name order, and the ways in which labels and taints group them.

A node's position is its row. Thousands of nodes differ in few ways that one pod cares about, so
a rule is checked once for each group and numpy spreads the result over the rows.
"""

import copy
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from schedbus.model.meta import Requirement
from schedbus.model.node import Node
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.memo import cached_property

Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
T = TypeVar("T")
Cell = TypeVar("Cell", bound=np.generic)

INT64_MAX = 2**63 - 1
NOWHERE = -1
"""The domain of a node that lacks the label. As an index it finds a table's spare last slot."""

_ZONE_KEYS = ("topology.kubernetes.io/region", "topology.kubernetes.io/zone")
_MAX_REMEMBERED = 64
_FEW_VALUES = 16


def rearranged(values: NDArray[Cell], sources: Ints, blank: int = 0) -> NDArray[Cell]:
    """Move values to a new index's rows. `sources` has each one's old row, or NOWHERE."""
    spare = np.full((*values.shape[:-1], 1), blank, dtype=values.dtype)
    return np.concatenate([values, spare], axis=-1).take(sources, axis=-1)


def sums_before(keys: Ints, values: Ints) -> Ints:
    """For each place, the sum of the earlier values that have its key."""
    order = np.argsort(keys, kind="stable")
    ordered, running = keys[order], np.cumsum(values[order]) - values[order]
    sums = np.empty_like(values)
    sums[order] = running - running[np.searchsorted(ordered, ordered)]
    return sums


@dataclass(frozen=True)
class Groups:
    """A division of the rows."""

    of_rows: Ints
    first_rows: list[int]
    numbers: Mapping[Hashable | None, int]
    """Each group's number, by the value that its rows share."""

    @classmethod
    def by(cls, values: Iterable[Hashable | None]) -> "Groups":
        numbers: dict[Hashable | None, int] = {None: NOWHERE}
        first_rows: list[int] = []
        of_row = []
        for row, value in enumerate(values):
            if value not in numbers:
                numbers[value] = len(first_rows)
                first_rows.append(row)
            of_row.append(numbers[value])
        return cls(np.array(of_row, dtype=np.int64), first_rows, numbers)

    @classmethod
    def whole(cls, size: int) -> "Groups":
        """All rows in one group."""
        return cls(np.zeros(size, dtype=np.int64), [0], {})

    def __len__(self) -> int:
        return len(self.first_rows)

    @cached_property
    def of_row(self) -> list[int]:
        """`of_rows` for loops: a list is quicker to index."""
        numbers: list[int] = self.of_rows.tolist()
        return numbers

    def rows_with(self, values: Iterable[str]) -> list[int]:
        wanted = np.zeros(len(self) + 1, dtype=np.bool_)
        wanted[[self.numbers[value] for value in values if value in self.numbers]] = True
        rows: list[int] = np.flatnonzero(wanted[self.of_rows]).tolist()
        return rows

    def singling_out(self, rows: list[int]) -> "Groups":
        """Give each of these rows a group of its own. That may leave another group empty."""
        of_rows, first_rows = self.of_rows.copy(), self.first_rows + rows
        of_rows[rows] = range(len(self), len(first_rows))
        for number in np.flatnonzero(of_rows[self.first_rows] >= len(self)).tolist():
            first_rows[number] = int((of_rows == number).argmax())
        return Groups(of_rows, first_rows, {})

    def sum(self, values: Ints) -> Ints:
        """Add up each group's rows. The last slot has the rows that are in none."""
        sums = np.zeros(len(self) + 1, dtype=np.int64)
        np.add.at(sums, self.of_rows, values)
        return sums

    def before(self, values: Ints) -> Ints:
        """For each row, the sum over the earlier rows of its group."""
        return sums_before(self.of_rows, values)

    def interleave(self, wanted: Mask) -> Ints:
        """The wanted rows, taken from each group in turn."""
        rows = np.flatnonzero(wanted)
        turns = self.before(wanted.astype(np.int64))[rows]
        ordered: Ints = rows[np.lexsort((self.of_rows[rows], turns))]
        return ordered


class NodeIndex:
    """Never changes, so threads may share one. Of a node's status, only features are current."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self.nodes = sorted(nodes, key=lambda node: node.metadata.name)
        # Copies that lie together in memory: most answers list hundreds of them.
        self.names: list[str] = msgspec.json.decode(
            msgspec.json.encode([node.metadata.name for node in self.nodes])
        )
        self.rows = {name: row for row, name in enumerate(self.names)}
        self._remembered: dict[Hashable, Groups] = {}
        self._derived: dict[bytes, Any] = {}

    def __len__(self) -> int:
        return len(self.nodes)

    def with_specs_of(self, nodes: Iterable[Node]) -> "NodeIndex":
        """For nodes that it has, with the same labels. What follows from labels alone is kept."""
        other = copy.copy(self)
        other.nodes, other._derived = list(self.nodes), {}
        other._remembered = {k: v for k, v in list(self._remembered.items()) if isinstance(k, str)}
        for name in ("taint_keys", "_taints"):
            vars(other).pop(name, None)
        for node in nodes:
            other.nodes[self.rows[node.key]] = node
        return other

    def domains(self, key: str, budget: Budget) -> Groups:
        """Group by the value of one label."""
        if (known := self._remembered.get(key)) is not None:
            return known
        budget.spend(len(self))
        return self._remember(key, (node.metadata.labels.get(key) for node in self.nodes))

    def alike(self, tests: Sequence[Requirement], names: Iterable[str], budget: Budget) -> Groups:
        """Group the nodes that neither these label tests, these names nor any taint tell apart."""
        domains = {test.key: self.domains(test.key, budget) for test in tests}
        # A label such as the hostname would leave each node in a group of its own. Unless it is
        # compared as a number, all that matters is who has it, and who has a value that is named.
        compared = {test.key for test in tests if test.operator in ("Gt", "Lt")}
        varied = {key for key in domains.keys() - compared if len(domains[key]) > _FEW_VALUES}
        key = (frozenset(domains), frozenset(varied))
        if (groups := self._remembered.get(key)) is None:
            budget.spend(len(self) * (1 + len(domains)))
            columns = [
                (each.of_rows != NOWHERE).tolist() if label in varied else each.of_row
                for label, each in domains.items()
            ]
            groups = self._remember(key, zip(self._taints.of_row, *columns, strict=True))
        named = {self.rows[name] for name in names if name in self.rows}
        for test in tests:
            if test.key in varied:
                budget.spend(10 + len(test.values) + len(self) // 200)
                named.update(domains[test.key].rows_with(test.values))
        return groups.singling_out(sorted(named)) if named else groups

    def derived(self, key: bytes, derive: Callable[[], T]) -> T:
        """What follows from the index and the key alone. Many pods select nodes alike."""
        if (found := self._derived.get(key)) is None:
            if len(self._derived) >= _MAX_REMEMBERED:
                self._derived = {}
            found = self._derived[key] = derive()
        return found

    @cached_property
    def zeros(self) -> Ints:
        """A column to read."""
        column = np.zeros(len(self), np.int64)
        column.flags.writeable = False
        return column

    @cached_property
    def zones(self) -> Groups:
        return Groups.by(tuple(map(node.metadata.labels.get, _ZONE_KEYS)) for node in self.nodes)

    def in_turn(self, wanted: Mask) -> Sequence[int]:
        """The wanted rows, taken from each zone in turn."""
        key = b"in turn" + np.packbits(wanted).tobytes()
        rows: list[int] = self.derived(key, lambda: self.zones.interleave(wanted).tolist())
        return rows

    @cached_property
    def taint_keys(self) -> frozenset[str]:
        return frozenset(taint.key for node in self.nodes for taint in node.spec.taints)

    @cached_property
    def _taints(self) -> Groups:
        return Groups.by(
            (spec.unschedulable, *[(each.key, each.value, each.effect) for each in spec.taints])
            if spec.taints
            else spec.unschedulable
            for spec in (node.spec for node in self.nodes)
        )

    def _remember(self, key: Hashable, values: Iterable[Hashable | None]) -> Groups:
        if len(self._remembered) >= _MAX_REMEMBERED:
            self._remembered = {}
        groups = self._remembered[key] = Groups.by(values)
        return groups
