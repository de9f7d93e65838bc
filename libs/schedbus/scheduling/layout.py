"""The nodes in name order, and the ways in which labels and taints group them.

A node's position is its row. Thousands of nodes differ in few ways that one pod cares about, so
a rule is checked once for each group and numpy spreads the result over the rows.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from schedbus.model.node import Node
from schedbus.scheduling.budget import Budget

Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
Cell = TypeVar("Cell", bound=np.generic)

INT64_MAX = 2**63 - 1
NOWHERE = -1
"""The domain of a node that lacks the label. As an index it finds a table's spare last slot."""

_ZONE_KEYS = ("topology.kubernetes.io/region", "topology.kubernetes.io/zone")
_MAX_REMEMBERED = 64


def rearranged(values: NDArray[Cell], sources: Ints, blank: int = 0) -> NDArray[Cell]:
    """Move values to a new layout's rows. `sources` has each one's old row, or NOWHERE."""
    spare = np.full((*values.shape[:-1], 1), blank, dtype=values.dtype)
    return np.concatenate([values, spare], axis=-1).take(sources, axis=-1)


@dataclass(frozen=True)
class Groups:
    """A division of the rows."""

    of_rows: Ints
    of_row: list[int]
    """The same numbers, for loops: a list is quicker to index."""
    first_rows: list[int]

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
        return cls(np.array(of_row, dtype=np.int64), of_row, first_rows)

    def __len__(self) -> int:
        return len(self.first_rows)

    def sum(self, values: Ints) -> Ints:
        """Add up each group's rows. The last slot has the rows that are in none."""
        sums = np.zeros(len(self) + 1, dtype=np.int64)
        np.add.at(sums, self.of_rows, values)
        return sums

    def before(self, values: Ints) -> Ints:
        """For each row, the sum over the earlier rows of its group."""
        order = np.argsort(self.of_rows, kind="stable")
        groups, running = self.of_rows[order], np.cumsum(values[order]) - values[order]
        sums = np.empty_like(values)
        sums[order] = running - running[np.searchsorted(groups, groups)]
        return sums

    def interleave(self, wanted: Mask) -> list[int]:
        """The wanted rows, taken from each group in turn."""
        rows = np.flatnonzero(wanted)
        turns = self.before(wanted.astype(np.int64))[rows]
        ordered: list[int] = rows[np.lexsort((self.of_rows[rows], turns))].tolist()
        return ordered


class Layout:
    """Never changes, so threads may share one. Only names, labels and specs are current in it."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self.nodes = sorted(nodes, key=lambda node: node.metadata.name)
        self.names = [node.metadata.name for node in self.nodes]
        self.rows = {name: row for row, name in enumerate(self.names)}
        self._remembered: dict[Hashable, Groups] = {}

    def __len__(self) -> int:
        return len(self.nodes)

    def domains(self, key: str, budget: Budget) -> Groups:
        """Group by the value of one label."""
        if (known := self._remembered.get(key)) is not None:
            return known
        budget.spend(len(self))
        return self._remember(key, (node.metadata.labels.get(key) for node in self.nodes))

    def alike(self, keys: frozenset[str], budget: Budget) -> Groups:
        """Group the nodes that agree in these labels, in their taints and in being cordoned."""
        if (known := self._remembered.get(keys)) is not None:
            return known
        budget.spend(len(self) * (1 + len(keys)))
        columns = [self.domains(key, budget).of_row for key in keys]
        return self._remember(keys, zip(self._taints.of_row, *columns, strict=True))

    @cached_property
    def singly(self) -> Groups:
        return Groups.by(self.names)

    @cached_property
    def zones(self) -> Groups:
        return Groups.by(tuple(map(node.metadata.labels.get, _ZONE_KEYS)) for node in self.nodes)

    @cached_property
    def _taints(self) -> Groups:
        return Groups.by(
            (spec.unschedulable, *((each.key, each.value, each.effect) for each in spec.taints))
            for spec in (node.spec for node in self.nodes)
        )

    def _remember(self, key: Hashable, values: Iterable[Hashable | None]) -> Groups:
        if len(self._remembered) >= _MAX_REMEMBERED:
            self._remembered = {}
        groups = self._remembered[key] = Groups.by(values)
        return groups
