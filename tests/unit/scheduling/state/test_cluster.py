"""A state that is changed, or forked, is as good as one built afresh."""

import random

import pytest

from schedbus.kinds import POD
from schedbus.model.estimates import EstimateQuery
from schedbus.scheduling.rules.affinity.table import AntiAffinityTable
from schedbus.scheduling.rules.numa.table import ZoneTable
from schedbus.scheduling.solve.estimate import estimate
from schedbus.scheduling.state.resources import ResourceTable
from tests.support.clusters import (
    GPU,
    HOST,
    add,
    aligned,
    apart,
    cluster_of,
    component,
    listening,
    near,
    remove,
    resident,
    spread,
    term,
)
from tests.support.objects import node

NAMES = "abcdef"
QUESTIONS = [
    component(cpu="2", memory="1Gi", guaranteed=True),
    component("gpu", extended={GPU: "1"}, nodeSelector={"zone": "a"}),
    component(containers=[listening(80)]),
    component(cpu="1", affinity=apart(term("zone", "db"))),
    component(cpu="1", affinity=near(term(HOST, "db"))),
    component(cpu="1", topologySpreadConstraints=[spread("zone")]),
]


def random_object(rng):
    name = rng.choice(NAMES)
    if (roll := rng.random()) < 0.3:
        gpus = rng.choice([None, {GPU: "2"}])
        place = {"labels": {"zone": rng.choice("ab")}, "unschedulable": rng.random() < 0.3}
        return node(name, cpu=rng.choice("048"), extended=gpus, **place)
    if roll < 0.4:
        free = [rng.randint(0, 8) for _ in range(rng.randint(1, 3))]
        return aligned(name, *free, scope=rng.choice(["pod", "container"]))
    rules = [{}, {"affinity": apart(term(HOST))}, {"containers": [listening(80)]}]
    return resident(
        f"p{rng.randrange(12)}",
        name,
        cpu=rng.choice("139"),
        extended=rng.choice([None, {GPU: "1"}]),
        labels={"app": rng.choice(["web", "db"])},
        phase=rng.choice(["Running", "Running", "Succeeded"]),
        **rng.choice(rules),
    )


def identity(manifest):
    return manifest["kind"], manifest["metadata"]["name"]


def contents(cluster):
    """All that the state holds, and what follows from it."""
    state, pods = cluster.state, cluster.state.objects(POD)
    resources = state.table(ResourceTable)
    return {
        "objects": [dict(state.objects(kind)) for kind in cluster.profile.kinds],
        "totals": dict(state.totals),
        "names": state.index.names,
        "free": {
            name: column.tolist()
            for name, column in resources.free.items()
            if resources.allocatable[name].any()
        },
        "zones": dict(state.table(ZoneTable).by_name),
        "terms": {key: {*each.nodes} for key, each in state.table(AntiAffinityTable).terms.items()},
        "indexes": [
            sorted(pod.key for pod in pods.find(*entry))
            for entry in [("port", 80), ("label", ("app", "db")), *(("node", n) for n in NAMES)]
        ],
        "answers": [estimate(EstimateQuery(components=(each,)), cluster) for each in QUESTIONS],
    }


@pytest.mark.parametrize("seed", range(4))
def test_adding_and_removing_equal_a_fresh_build_and_leave_forks_alone(seed):
    rng, cluster, held = random.Random(seed), cluster_of([]), {}
    before = contents(cluster)
    for _ in range(40):
        earlier = cluster.fork()
        if rng.random() < 0.5:
            cluster, earlier = (
                earlier,
                cluster,
            )  # Either side of a fork may be the one that changes.
        for manifest in [random_object(rng) for _ in range(3)]:
            if rng.random() < 0.75:
                add(cluster.state, manifest)
                held[identity(manifest)] = manifest
            else:
                remove(cluster.state, manifest)
                held.pop(identity(manifest), None)
            if rng.random() < 0.3:
                cluster.state.settle(at_most=1)
        after = contents(cluster)
        assert after == contents(cluster_of(held.values()))
        assert contents(earlier) == before
        before = after


@pytest.mark.parametrize("seed", range(20))
def test_adding_and_then_removing_gives_the_state_before(seed):
    rng = random.Random(seed)
    manifests = list({identity(m): m for m in (random_object(rng) for _ in range(40))}.values())
    kept, extra = manifests[::2], manifests[1::2]
    cluster = cluster_of(kept)
    before = contents(cluster)
    for manifest in extra:
        add(cluster.state, manifest)
    assert contents(cluster) == contents(cluster_of(manifests)) != before
    for manifest in rng.sample(extra, len(extra)):
        remove(cluster.state, manifest)
    assert contents(cluster) == before


def test_an_overdrawn_node_has_room_only_once_its_debt_is_paid():
    pods = [resident(name, "a", cpu="3") for name in "xyz"]
    cluster = cluster_of([node("a", cpu="4"), *pods])
    counts = []
    for pod in pods:
        remove(cluster.state, pod)
        counts.append(estimate(EstimateQuery(components=(component(cpu="1"),)), cluster).replicas)
    assert counts == [0, 1, 4]
