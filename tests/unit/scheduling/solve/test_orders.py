"""The closed forms against pods placed one at a time, in other orders than any scheduler's."""

import random
from collections import Counter
from functools import cache

import pytest

from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.pod_set import PodSet
from schedbus.scheduling.solve.placement import Placement
from tests.estimate.generator import generate
from tests.support.clusters import ask, cluster_of, component_of


class Stepper:
    def __init__(self, manifests, component):
        self.cluster, self.pods = cluster_of(manifests), PodSet.of(component)
        self.rows = self.cluster.state.index.rows

    def open_rows(self, placed):
        """Where one more pod may go, after a pod on each of these rows."""
        cycle = CycleState(self.cluster.state, pod_sets=[self.pods])
        placement = Placement(cycle, self.cluster.profile.rules)
        for row in placed:
            placement.add(self.pods, row, 1)
        counts, ties = placement.capacity(self.pods).counts, placement.constraints[self.pods]
        return [r for r in self.rows.values() if counts[r] and all(each.allows(r) for each in ties)]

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
