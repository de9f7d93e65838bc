"""The closed forms against pods placed one at a time, in other orders than any scheduler's."""

import random
from collections import Counter
from functools import cache

import pytest

from schedbus.model.meta import LabelSelector
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.placement import Placement
from schedbus.scheduling.scene import Scene
from schedbus.scheduling.shape import Shape
from tests.scheduling.clusters import ask, cluster_of, component_of
from tests.scheduling.generator import generate


class Stepper:
    def __init__(self, manifests, component):
        self.cluster, self.shape = cluster_of(manifests), Shape.of(component)
        self.rows = self.cluster.table.layout.rows

    def open_rows(self, placed):
        """Where one more pod may go, after a pod on each of these rows."""
        scene = Scene(
            self.cluster.table, self.cluster.pods, [self.shape], LabelSelector(), Budget()
        )
        placement = Placement(scene)
        for row in placed:
            placement.place(self.shape, row, 1)
        rooms, rules = placement.rooms(self.shape).counts, placement.rules[self.shape]
        return [r for r in self.rows.values() if rooms[r] and all(each.allows(r) for each in rules)]

    def fill(self, choose):
        placed = []
        while rows := self.open_rows(placed):
            placed.append(choose(rows))
        return len(placed)

    def can_end_with(self, nodes):
        goal = Counter({self.rows[name]: count for name, count in nodes.items()})

        @cache
        def leads_there(placed):
            left, rows = goal - Counter(placed), self.open_rows(placed)
            if not left:
                return not rows
            return any(leads_there(tuple(sorted((*placed, row)))) for row in rows if left[row])

        return leads_there(())


@pytest.mark.parametrize("cases", [1000, pytest.param(30_000, marks=pytest.mark.long)])
def test_every_answer_can_happen_and_an_exact_one_must(cases):
    for seed in range(cases):
        case = generate(seed)
        manifests, component = case.nodes + case.residents, component_of(case.pod)
        answer, stepper = ask(manifests, component), Stepper(manifests, component)
        assert stepper.can_end_with(answer.nodes), f"seed {seed}"
        if answer.exact:
            counts = {stepper.fill(choose) for choose in (min, max, random.Random(seed).choice)}
            assert counts == {answer.replicas}, f"seed {seed}"
