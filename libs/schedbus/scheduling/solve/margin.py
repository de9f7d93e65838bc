"""Whether pods that compete for nodes fit in every order, and not just in the one that we tried."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from schedbus.scheduling.pod_set import PodSet
from schedbus.scheduling.solve.placement import Placement
from schedbus.scheduling.state.nodes import Ints

_MOST_PODS_ON_A_NODE = 256


def fits_in_any_order(placement: Placement, needed: Mapping[PodSet, int]) -> bool:
    """True if each set keeps enough room wherever the others go. It errs only towards False."""
    rooms = {}
    for pod_set in needed:
        capacity = placement.capacity(pod_set)
        for constraint in placement.constraints[pod_set]:
            if constraint.moved_by:
                return False
            capacity.keep(constraint.allowed(), constraint.reason)
        rooms[pod_set] = capacity.counts
    return all(_keeps_enough(placement, each, rooms, needed) for each in needed)


def _keeps_enough(
    placement: Placement,
    pod_set: PodSet,
    rooms: Mapping[PodSet, Ints],
    needed: Mapping[PodSet, int],
) -> bool:
    room = rooms[pod_set]
    rivals = {each: np.minimum(rooms[each], n) for each, n in needed.items() if each is not pod_set}
    pods, spare = sum(needed[each] for each in rivals), int(room.sum()) - needed[pod_set]
    if spare < 0 or pods * int(room.max(initial=0)) <= spare:
        return spare >= 0  # With room to spare, each rival pod may even spoil a whole node.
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
