"""Judging a long run of nodes at once gives what visiting each of them does."""

import random

import pytest

from schedbus.model.estimates import EstimateQuery
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.solve import rounds
from schedbus.scheduling.solve.estimate import estimate
from tests.support.clusters import HOST, WEB, cluster_of, component, resident, spread, taint
from tests.support.objects import node


def random_case(rng):
    nodes = []
    for number in range(rng.randint(10, 40)):
        labels = {"zone": f"z{number % rng.choice([3, 3, 3, 4])}", "rack": f"r{rng.randrange(5)}"}
        if rng.random() < 0.05:
            del labels["rack"]
        taints = [taint("gpu")] * (rng.random() < 0.05)
        nodes.append(node(f"n{number}", cpu=str(rng.randint(3, 9)), labels=labels, taints=taints))
    names = [each["metadata"]["name"] for each in nodes]
    pods = [resident(f"p{n}", rng.choice(names), labels=WEB) for n in range(rng.randrange(6))]
    constraints = [
        spread(key, nodeTaintsPolicy=rng.choice(["Honor", "Ignore"]))
        | {"maxSkew": rng.randint(1, 3), "minDomains": rng.choice([1, 1, 1, 6])}
        for key in rng.sample(["zone", "rack", HOST], rng.randint(2, 3))
    ]
    return [*nodes, *pods], component(cpu="1", topologySpreadConstraints=constraints)


@pytest.mark.parametrize("few", [1, 4])
def test_runs_change_no_answer(few, monkeypatch):
    rng = random.Random(few)
    for _ in range(60):
        manifests, asked = random_case(rng)
        cluster, query = cluster_of(manifests), EstimateQuery(components=(asked,))
        monkeypatch.setattr(rounds, "_FEW", 10**6)
        singly = estimate(query, cluster)
        monkeypatch.setattr(rounds, "_FEW", few)
        assert estimate(query, cluster) == singly


def test_an_even_spread_takes_fewer_steps_than_it_places_pods():
    nodes = [node(f"n{n}", cpu="20", labels={"zone": f"z{n % 3}"}) for n in range(1500)]
    asked = component(cpu="1", topologySpreadConstraints=[spread("zone"), spread(HOST)])
    budget = Budget()
    answer = estimate(EstimateQuery(components=(asked,)), cluster_of(nodes), budget)
    assert budget.spent < answer.replicas == 30_000
