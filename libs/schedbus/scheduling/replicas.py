"""How many pods of one shape fit, and whether the scheduler's choices could change that.

Most rules give each node a room of its own, and the count is their sum. Three kinds move as the
pods themselves are placed: anti-affinity to each other, affinity to each other, and spread.
"""

from collections.abc import Sequence

import numpy as np

from schedbus.scheduling.affinity import Avoid, Join
from schedbus.scheduling.layout import NOWHERE, Groups, Ints, Mask
from schedbus.scheduling.placement import Placement
from schedbus.scheduling.rooms import Rooms
from schedbus.scheduling.scene import Rule, Scene
from schedbus.scheduling.shape import Shape
from schedbus.scheduling.spread import Spread

FIRST_POD = "the pods must stay together, so the count depends on where the first one lands"
ORDER = "rules between the pods overlap, so the count depends on the order of their placement"


def count_replicas(placement: Placement, shape: Shape) -> Rooms:
    """Fill the cluster with this shape. The result has the new pods of each node."""
    scene, rules = placement.scene, placement.rules[shape]
    rooms = placement.rooms(shape)
    spreads = [rule for rule in rules if isinstance(rule, Spread) and shape in rule.moved_by]
    for rule in rules:
        if rule not in spreads:
            rooms.keep(rule.allowed(), rule.reason)
    avoids = [rule for rule in rules if isinstance(rule, Avoid) and shape in rule.moved_by]
    for avoid in avoids:
        rooms.limit(np.where(avoid.domains.of_rows == NOWHERE, rooms.counts, 1), avoid.reason)
    avoids = _binding(scene, avoids, rooms.counts > 0)
    for rule in rules:
        if isinstance(rule, Join) and rule.first:
            _stay_together(scene, rule, rooms, spreads, alone=not (avoids or spreads))
    if len(spreads) == 1 and not avoids:
        rooms.limit(spreads[0].fill(rooms.counts), spreads[0].reason)
    elif avoids or spreads:
        certain = _order_is_irrelevant(avoids, spreads, rooms.counts > 0)
        _place_one_by_one(scene, [*avoids, *spreads], rooms)
        if not certain and rooms.counts.any():
            scene.doubts.add(ORDER)
    return rooms


def _binding(scene: Scene, avoids: Sequence[Avoid], rows: Mask) -> list[Avoid]:
    """Leave out each rule that says no more than "one pod a node", or than another rule does."""
    scene.budget.spend(len(avoids) ** 2 * (20 + len(rows) // 20))
    kept = [each for each in avoids if not _nested(each.domains, scene.table.layout.singly, rows)]
    for each in list(kept):
        if any(other is not each and _nested(each.domains, other.domains, rows) for other in kept):
            kept.remove(each)
    return kept


def _nested(inner: Groups, outer: Groups, rows: Mask) -> bool:
    """Whether, among these rows, each inner domain lies within one outer domain."""
    rows = rows & (inner.of_rows != NOWHERE)
    inside, around = inner.of_rows[rows], outer.of_rows[rows]
    chosen = np.zeros(len(inner), dtype=np.int64)
    chosen[inside] = around
    return bool((around != NOWHERE).all() and (chosen[inside] == around).all())


def _order_is_irrelevant(avoids: Sequence[Avoid], spreads: Sequence[Spread], rows: Mask) -> bool:
    if len(avoids) > 1 or len(spreads) > 1:
        return False
    return not (avoids and spreads) or _nested(avoids[0].domains, spreads[0].domains, rows)


def _stay_together(
    scene: Scene, join: Join, rooms: Rooms, spreads: Sequence[Spread], *, alone: bool
) -> None:
    """The first pod picks the domain for all of them. Pick the roomiest that it could."""
    scene.budget.spend(len(rooms.counts) * len(join.keys))
    places = Groups.by(zip(*(domains.of_row for domains in join.keys), strict=True))
    possible = np.logical_and.reduce([rooms.counts > 0, *(each.allowed() for each in spreads)])
    choices = np.unique(places.of_rows[possible])
    if not len(choices):
        return
    sizes = places.sum(rooms.counts)[choices]
    if len(choices) > 1 and not (alone and sizes.min() == sizes.max()):
        scene.doubts.add(FIRST_POD)
    rooms.keep(places.of_rows == choices[sizes.argmax()], join.reason)


def _place_one_by_one(scene: Scene, rules: Sequence[Avoid | Spread], rooms: Rooms) -> None:
    """Go round the nodes, a pod each, until a whole round places none."""
    limits: list[int] = rooms.counts.tolist()
    placed = [0] * len(limits)
    # Taking the widest domains in turn keeps them level, so that few visits are in vain.
    rows = min((rule.domains for rule in rules), key=len).interleave(rooms.counts > 0)
    progress = True
    while progress:
        progress = False
        scene.budget.spend(1 + len(rows) * len(rules))
        for row in rows:
            if _take(rules, row):
                scene.budget.spend(2 * len(rules))
                placed[row] += 1
                progress = True
        rows = [row for row in rows if placed[row] < limits[row]]
    counts: Ints = np.array(placed, dtype=np.int64)
    for rule in rules:
        rooms.limit(np.where(rule.allowed(), rooms.counts, counts), rule.reason)


def _take(rules: Sequence[Rule], row: int) -> bool:
    for rule in rules:
        if not rule.allows(row):
            return False
    for rule in rules:
        rule.add(row, 1)
    return True
