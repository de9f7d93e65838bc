"""Goes round the nodes, a pod each, for the constraints whose count has no formula."""

from collections.abc import Sequence

import numpy as np

from schedbus.scheduling.budget import Budget
from schedbus.scheduling.capacity import NodeCapacity
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.framework import Constraint
from schedbus.scheduling.state.nodes import Ints, Mask

_FEW = 200
"""Fewer rows than this are quicker to visit one at a time than with numpy."""


def place_in_rounds(
    cycle: CycleState, constraints: Sequence[Constraint], capacity: NodeCapacity
) -> None:
    """Until a whole round places none. `capacity` is left with the pods of each row."""
    placed = np.zeros_like(capacity.counts)
    # Taking the widest domains in turn keeps them level, so that few visits are in vain.
    divisions = [each.domains for each in constraints if each.domains and len(each.domains) > 1]
    rows = min(divisions, key=len, default=cycle.index.zones).interleave(capacity.counts > 0)
    while len(takers := rows[_go_round(cycle.budget, constraints, rows)]):
        placed[takers] += 1
        rows = rows[placed[rows] < capacity.counts[rows]]
    for each in constraints:
        capacity.limit(np.where(each.allowed(), capacity.counts, placed), each.reason)


def _go_round(budget: Budget, constraints: Sequence[Constraint], rows: Ints) -> Mask:
    """Which rows take a pod. Long runs are judged at once, with the result of single visits."""
    took, at, stretch = np.zeros(len(rows), np.bool_), 0, _FEW
    budget.spend(10)
    while len(rows) - at > stretch:
        budget.spend(len(constraints) * (100 + len(rows) // 8))
        # Nothing changes while rows are refused, so those can be passed over.
        allowed = np.logical_and.reduce([each.allowed()[rows[at:]] for each in constraints])
        if not allowed.any():
            return took
        at += int(allowed.argmax())
        if (run := min(each.in_a_row(rows[at:]) for each in constraints)) >= _FEW:
            for each in constraints:
                each.add_each(rows[at : at + run])
            took[at : at + run] = True
        else:
            run, stretch = stretch, 2 * stretch
            took[at : at + run] = _visit(budget, constraints, rows[at : at + run])
        at = min(at + run, len(rows))
    took[at:] = _visit(budget, constraints, rows[at:])
    return took


def _visit(budget: Budget, constraints: Sequence[Constraint], rows: Ints) -> list[bool]:
    budget.spend(len(rows) * len(constraints))
    took = [_take(constraints, row) for row in rows.tolist()]
    budget.spend(2 * len(constraints) * sum(took))
    return took


def _take(constraints: Sequence[Constraint], row: int) -> bool:
    for each in constraints:
        if not each.allows(row):
            return False
    for each in constraints:
        each.add(row, 1)
    return True
