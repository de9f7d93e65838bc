"""What each node can allocate, and what its pods leave of that."""

import copy
from typing import Self

import numpy as np

from schedbus.kinds import NODE
from schedbus.model.quantity import readable_amounts
from schedbus.scheduling.state.cluster import ClusterState
from schedbus.scheduling.state.nodes import INT64_MAX, Ints, rearranged
from schedbus.scheduling.state.table import Changes, Table


class ResourceTable(Table):
    """By resource and row. Both amounts are 0 on a node that lacks the resource."""

    def __init__(self) -> None:
        self.allocatable: dict[str, Ints] = {}
        self.free: dict[str, Ints] = {}
        """Below zero on a node that is overdrawn."""
        self.left: dict[str, Ints] = {}
        """The same, and never below zero."""

    def update(self, state: ClusterState, changes: Changes) -> None:
        rows, nodes = state.index.rows, state.objects(NODE)
        for name in changes.nodes:
            if (row := rows.get(name)) is None:
                continue
            amounts = readable_amounts(nodes[name].status.allocatable)
            requested = state.totals_of(name).requested
            for resource in amounts.keys() - self.free.keys():
                for columns in (self.allocatable, self.free, self.left):
                    columns[resource] = np.zeros(len(rows), np.int64)
            for resource, free in self.free.items():
                amount = max(amounts.get(resource, 0), 0)
                left = amount - requested.get(resource, 0) if amount else 0
                self.allocatable[resource][row] = min(amount, INT64_MAX)
                free[row] = min(max(left, -INT64_MAX), INT64_MAX)
                self.left[resource][row] = min(max(left, 0), INT64_MAX)

    def rearrange(self, sources: Ints) -> None:
        moved = {name: rearranged(column, sources) for name, column in self.allocatable.items()}
        self.allocatable = {name: column for name, column in moved.items() if column.any()}
        self.free = {name: rearranged(self.free[name], sources) for name in self.allocatable}
        self.left = {name: np.maximum(free, 0) for name, free in self.free.items()}

    def copy(self) -> Self:
        return copy.deepcopy(self)
