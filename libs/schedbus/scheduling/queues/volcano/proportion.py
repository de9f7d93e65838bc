"""The `proportion` plugin: divides the cluster among the queues by weight."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from schedbus.model.quantity import Amounts
from schedbus.scheduling.budget import Budget


@dataclass(frozen=True)
class Claimant:
    weight: int
    request: Mapping[str, float]
    limit: Amounts
    guarantee: Amounts


def divide(total: Amounts, claimants: Mapping[str, Claimant], budget: Budget) -> dict[str, Amounts]:
    """Each queue's deserved share, by Volcano's own rounds and in floats, as Volcano has it."""
    queues = claimants.values()
    names = sorted({name for each in queues for name in (*each.request, *each.guarantee)})

    def matrix(rows: Sequence[Mapping[str, float]]) -> NDArray[np.float64]:
        budget.spend(len(rows) * (1 + len(names)))
        cells = [[float(row.get(name, 0)) for name in names] for row in rows]
        return np.array(cells).reshape(len(rows), len(names))

    request, guarantee = matrix([e.request for e in queues]), matrix([e.guarantee for e in queues])
    most = np.minimum(request, matrix([each.limit for each in queues]))
    # Volcano overlooks a tenth of its unit, which is a thousandth of all but memory.
    slack = np.array([0.1 if name in ("cpu", "memory") else 1e-4 for name in names])
    weights = np.array([max(each.weight, 1) for each in queues], np.float64)
    remaining, deserved = matrix([total])[0], np.zeros_like(request)
    while weights.any():
        budget.spend(30 + deserved.size // 20)
        offered = deserved + np.outer(weights / weights.sum(), remaining)
        raised = np.maximum(np.minimum(offered, most), guarantee)
        weights[(request < raised + slack).all(axis=1) | (raised == deserved).all(axis=1)] = 0
        before, remaining = remaining, np.maximum(remaining - (raised - deserved).sum(axis=0), 0)
        deserved = raised
        if (remaining < slack).all() or (remaining == before).all():
            break
    return {
        queue: dict(zip(names, map(int, row), strict=True))
        for queue, row in zip(claimants, (deserved + slack).tolist(), strict=True)
    }
