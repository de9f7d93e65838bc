"""Whole sets of several pod sets, placed in order and first-fit as Karmada's estimator does."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from schedbus.model.estimates import MAX_REPLICAS
from schedbus.scheduling.capacity import NodeCapacity
from schedbus.scheduling.pod_set import Assignment, PodSet
from schedbus.scheduling.solve.exclusive import GroupFit
from schedbus.scheduling.solve.first_fit import FirstFit
from schedbus.scheduling.solve.placement import Placement
from schedbus.scheduling.state.nodes import Ints

FIRST_FIT = "the workloads compete or depend on each other, and were placed first-fit"
_STEPS_TO_FILL_A_NODE = 30


class Sets(NamedTuple):
    whole: int
    pods: Ints
    """By row, the pods of the whole sets."""
    obstacles: NodeCapacity
    """Why each node takes no more of the pods that the next set could not place."""


def placers(placement: Placement, fits: Sequence[FirstFit]) -> list[FirstFit | GroupFit]:
    """In order, with the pod sets that form exclusive groups together taken as one."""
    found: list[FirstFit | GroupFit] = []
    for fit in fits:
        if (groups := fit.pod_set.component.exclusive) is None:
            found.append(fit)
            continue
        members = [each for each in fits if each.pod_set.component.exclusive == groups]
        if fit is members[0]:
            found.append(GroupFit(placement, groups, members))
    return found


def place_set(placement: Placement, pod_sets: Sequence[PodSet]) -> None:
    """Place one set. If it does not fit, it keeps what it took: its pods will be there too."""
    fits = [FirstFit(placement, each) for each in pod_sets if each.replicas]
    for each in placers(placement, fits):
        if not each.place([]):
            return


def count_sets(placement: Placement, pod_sets: Sequence[PodSet]) -> Sets:
    """Place sets until one fails. Every pod set must have replicas."""
    fits = [FirstFit(placement, each) for each in pod_sets]
    queue = placers(placement, fits)
    alike = not any(each.component.exclusive for each in pod_sets)
    totals = np.zeros_like(fits[0].at_most)
    # It ends when some pod set has been through all of its nodes.
    fewest = min(int(np.count_nonzero(each.at_most)) for each in fits)
    placement.cycle.budget.foresee(fewest * _STEPS_TO_FILL_A_NODE)
    whole = 0
    while True:
        assignments: list[Assignment] = []
        stuck = next((each for each in queue if not each.place(assignments)), None)
        if stuck or whole == MAX_REPLICAS:
            break
        # A pod set that went on to a second node has left no room on its first.
        may_repeat = alike and len(assignments) == len(fits)
        times = 1 + (placement.repeat(assignments, MAX_REPLICAS - whole - 1) if may_repeat else 0)
        whole += times
        for _, row, count in assignments:
            totals[row] += count * times
    if not _is_certain(fits):
        placement.cycle.doubts.add(FIRST_FIT)
    return Sets(whole, totals, (stuck or queue[0]).obstacles())


def _is_certain(fits: Sequence[FirstFit]) -> bool:
    """One pod set cannot fit even once, or no pod set's place bears on another's."""
    if any(each.at_most.sum() < each.pod_set.replicas for each in fits):
        return True
    takers = np.sum([each.at_most > 0 for each in fits], axis=0)
    return bool(takers.max() <= 1) and not any(each.moving for each in fits)
