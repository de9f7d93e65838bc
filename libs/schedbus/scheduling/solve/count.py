"""How many pods of one set fit, and whether the scheduler's choices could change that.

Most rules give each node a room of its own, and the count is their sum. A constraint that moves as
the pods themselves are placed does one of three things: it caps each domain, it makes all pods
follow the first, or it weighs the nodes against each other.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from schedbus.scheduling.capacity import TOO_MANY_PODS, NodeCapacity
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.framework import Constraint
from schedbus.scheduling.pod_set import PodSet
from schedbus.scheduling.solve.placement import Placement
from schedbus.scheduling.solve.rounds import place_in_rounds
from schedbus.scheduling.state.nodes import NOWHERE, Groups, Ints, Mask

FIRST_POD = "the pods must stay together, so the count depends on where the first one lands"
ORDER = "rules between the pods overlap, so the count depends on the order of their placement"


@dataclass(frozen=True, eq=False)
class _Cap:
    constraint: Constraint
    domains: Groups
    ceilings: Ints


def count_replicas(
    placement: Placement, pod_set: PodSet, at_most: Ints | None = None
) -> NodeCapacity:
    """Fill the cluster with this set. The result has the new pods of each node."""
    cycle, capacity = placement.cycle, placement.capacity(pod_set)
    if at_most is not None:
        capacity.limit(at_most, TOO_MANY_PODS)
    if not placement.constraints[pod_set]:
        return capacity
    caps: list[_Cap] = []
    ties: list[tuple[Constraint, Groups]] = []
    others: list[Constraint] = []
    for each in placement.constraints[pod_set]:
        cycle.budget.spend(10 + len(capacity.counts) // 100)
        if pod_set not in each.moved_by:
            capacity.keep(each.allowed(), each.reason)
        elif (choices := each.first_choices()) is not None:
            capacity.keep(each.allowed(), each.reason)
            ties.append((each, choices))
        elif each.domains is not None and (ceilings := each.ceilings()) is not None:
            capacity.keep(each.allowed(), each.reason)
            caps.append(_Cap(each, each.domains, ceilings))
        else:
            others.append(each)
    for cap in caps:
        capacity.limit(cap.ceilings[cap.domains.of_rows], cap.constraint.reason)
    caps = _binding(cycle, caps, capacity.counts)
    ties = [(each, choices) for each, choices in ties if len(choices) > 1]
    for each, choices in ties:
        alone = not (caps or others) and len(ties) == 1
        capacity.keep(_first_choice(cycle, choices, capacity.counts, others, alone), each.reason)
    if caps or others:
        _share_out(cycle, _binding(cycle, caps, capacity.counts), others, capacity)
    return capacity


def _binding(cycle: CycleState, caps: Sequence[_Cap], counts: Ints) -> list[_Cap]:
    """Leave out each cap that its nodes cannot reach, or that says no more than another."""
    cycle.budget.spend(len(caps) ** 2 * (20 + len(counts) // 20))
    kept = [each for each in caps if (each.domains.sum(counts) > each.ceilings)[:NOWHERE].any()]
    for each in list(kept):
        if any(other is not each and _implies(other, each, counts > 0) for other in kept):
            kept.remove(each)
    return kept


def _implies(outer: _Cap, inner: _Cap, rows: Mask) -> bool:
    rows = rows & (inner.domains.of_rows != NOWHERE)
    around, inside = outer.domains.of_rows[rows], inner.domains.of_rows[rows]
    lower = outer.ceilings[around] <= inner.ceilings[inside]
    return bool(lower.all()) and _nested(inner.domains, outer.domains, rows)


def _nested(inner: Groups, outer: Groups, rows: Mask) -> bool:
    """Whether, among these rows, no inner domain is split between outer ones."""
    rows = rows & (inner.of_rows != NOWHERE)
    inside, around = inner.of_rows[rows], outer.of_rows[rows]
    chosen = np.zeros(len(inner), dtype=np.int64)
    chosen[inside] = around
    return bool((chosen[inside] == around).all())


def _first_choice(
    cycle: CycleState, places: Groups, counts: Ints, others: Sequence[Constraint], alone: bool
) -> Mask:
    """The first pod picks the place for all of them. Pick the roomiest that it could."""
    cycle.budget.spend(len(counts))
    possible = np.logical_and.reduce([counts > 0, *(each.allowed() for each in others)])
    choices = np.unique(places.of_rows[possible])
    if not len(choices):
        return counts > 0
    sizes = places.sum(counts)[choices]
    if len(choices) > 1 and not (alone and sizes.min() == sizes.max()):
        cycle.doubts.add(FIRST_POD)
    chosen: Mask = places.of_rows == choices[sizes.argmax()]
    return chosen


def _share_out(
    cycle: CycleState, caps: Sequence[_Cap], others: Sequence[Constraint], capacity: NodeCapacity
) -> None:
    pods = _in_one_step(cycle, caps, others, capacity.counts)
    if pods is not None:
        for cap in caps:
            full = (cap.domains.sum(pods) >= cap.ceilings)[cap.domains.of_rows]
            capacity.limit(np.where(full, pods, capacity.counts), cap.constraint.reason)
        for each in others:
            capacity.limit(pods, each.reason)
        return
    # A cap on all the pods together cuts every order short at the same count.
    rows = capacity.counts > 0
    local = [each for each in caps if not _covers_all(each.domains, rows)]
    certain = _in_one_step(cycle, local, others, capacity.counts) is not None
    place_in_rounds(cycle, [*(each.constraint for each in caps), *others], capacity)
    if not certain and capacity.counts.any():
        cycle.doubts.add(ORDER)


def _covers_all(domains: Groups, rows: Mask) -> bool:
    found = np.unique(domains.of_rows[rows])
    return len(found) == 1 and found[0] != NOWHERE


def _in_one_step(
    cycle: CycleState, caps: Sequence[_Cap], others: Sequence[Constraint], counts: Ints
) -> Ints | None:
    """Where the pods end up, if every order gives as many: the domains must all be nested."""
    rows = counts > 0
    cycle.budget.spend((1 + len(caps)) ** 2 * (20 + len(counts) // 10))
    # An inner domain has fewer rows than the one around it, so this puts inner caps first.
    caps = sorted(caps, key=lambda each: _largest_domain(each.domains, rows))
    nestings: list[tuple[Groups, Groups | None]] = [
        (inner.domains, outer.domains) for inner, outer in combinations(caps, 2)
    ]
    nestings += [(cap.domains, other.domains) for cap in caps for other in others]
    if len(others) > 1 or not all(b is not None and _nested(a, b, rows) for a, b in nestings):
        return None
    for cap in caps:
        domains = cap.domains
        left = np.clip(cap.ceilings[domains.of_rows] - domains.before(counts), 0, counts)
        counts = np.where(domains.of_rows == NOWHERE, counts, left)
    return others[0].fill(counts) if others else counts


def _largest_domain(domains: Groups, rows: Mask) -> int:
    return int(domains.sum(rows.astype(np.int64))[:NOWHERE].max(initial=0))
