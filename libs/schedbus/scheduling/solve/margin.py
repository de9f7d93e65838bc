"""Whether pods that compete for nodes fit in every order, and not just in the one that we tried."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from schedbus.scheduling.pod_set import PodSet
from schedbus.scheduling.solve.placement import Placement
from schedbus.scheduling.state.nodes import Ints

_MOST_PODS_ON_A_NODE = 256


def fits_in_any_order(
    placement: Placement, needed: Mapping[PodSet, int], others: Mapping[PodSet, int]
) -> bool:
    """True if each needed set keeps enough room wherever the rest go. It errs towards False."""
    if any(one.moved_by for each in needed for one in placement.constraints[each]):
        return False
    every = {**others, **needed}
    rooms = {each: room_at_most(placement, each) for each in every}
    return all(keeps_enough(placement, each, rooms, every) for each in needed)


def room_at_most(placement: Placement, pod_set: PodSet) -> Ints:
    """By row, room that no other new pod could add to."""
    capacity = placement.capacity(pod_set)
    for each in placement.constraints[pod_set]:
        if not (each.reopens and each.moved_by):
            capacity.keep(each.allowed(), each.reason)
    return capacity.counts


def room_now(placement: Placement, pod_set: PodSet, counts: Ints | None = None) -> Ints:
    """By row, room where the next pod may go. `counts` is the rules' room, if that is known."""
    counts = placement.capacity(pod_set).counts if counts is None else counts
    for each in placement.constraints[pod_set]:
        counts = counts * each.allowed()
    return counts


def keeps_enough(
    placement: Placement,
    pod_set: PodSet,
    rooms: Mapping[PodSet, Ints],
    needed: Mapping[PodSet, int],
) -> bool:
    """For a set that no constraint ties to new pods."""
    room = rooms[pod_set]
    rivals = {each: np.minimum(rooms[each], n) for each, n in needed.items() if each is not pod_set}
    pods, spare = sum(needed[each] for each in rivals), int(room.sum()) - needed[pod_set]
    if spare < 0 or pods * int(room.max(initial=0)) <= spare:
        return spare >= 0  # With room to spare, each rival pod may even spoil a whole node.
    if placement.outlasts(pod_set, room > 0, needed):
        return True
    if (most := max(int(each.max()) for each in rivals.values())) > _MOST_PODS_ON_A_NODE:
        return False
    lost, rates = np.zeros_like(room), np.zeros(len(room))
    for size in range(1, most + 1):
        crowd = {each: np.minimum(counts, size) for each, counts in rivals.items()}
        lost = room - np.minimum(room, placement.room_beside(pod_set, crowd))
        rates = np.maximum(rates, lost / size)
    return _worst_loss(lost, rates, pods) <= spare


def _worst_loss(lost: Ints, rates: NDArray[np.float64], pods: int) -> int:
    """The rivals go where each of them costs most, until that node has no more to lose."""
    rows = np.argsort(-rates)[: np.count_nonzero(rates)]
    takes = lost[rows] / rates[rows]
    spent = np.clip(pods - (np.cumsum(takes) - takes), 0, takes)
    return int((spent * rates[rows]).sum() + 1e-6)
