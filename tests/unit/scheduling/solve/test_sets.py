import pytest
from msgspec.structs import replace

from schedbus.model.estimates import MAX_REPLICAS
from schedbus.scheduling.solve.sets import FIRST_FIT
from tests.support.clusters import (
    GPU,
    HOST,
    aligned,
    apart,
    ask,
    component,
    listening,
    near,
    spread,
    term,
)
from tests.support.objects import node

ZONE = "topology.kubernetes.io/zone"
TWO = [node("a"), node("b")]


def test_a_launcher_and_eight_workers():
    cluster = [node(f"gpu{index}", cpu="16", extended={GPU: "8"}) for index in range(3)]
    workers = component("worker", 8, cpu="1", extended={GPU: "1"})
    answer = ask([*cluster, node("cpu")], component("launcher", cpu="2"), workers, together=True)
    assert (answer.replicas, answer.request) == (3, {"cpu": 10_000, GPU: 8})
    assert answer.nodes == {"cpu": 3, "gpu0": 8, "gpu1": 8, "gpu2": 8}
    assert answer.limited_by == {f"worker: {GPU}": 4}
    assert answer.inexact == [FIRST_FIT]


@pytest.mark.parametrize(
    ("components", "expected", "exact"),
    [
        pytest.param([component("p", 3, cpu="1")], 5, True, id="one workload divides"),
        pytest.param(
            [component("p", 3, cpu="1"), component("q", 0, cpu="99")],
            5,
            True,
            id="zero replicas take nothing",
        ),
        pytest.param(
            [component("p", cpu="2"), component("q", 2, cpu="1")], 4, False, id="they compete"
        ),
        pytest.param(
            [component("p", cpu="1"), component("q", cpu="9")], 0, True, id="one fits nowhere"
        ),
        pytest.param(
            [component("p", cpu="2", node="a"), component("q", 3, cpu="1", node="b")],
            2,
            True,
            id="each has nodes of its own",
        ),
        pytest.param(
            [component(name, containers=[listening(80)]) for name in "pq"],
            1,
            False,
            id="one port between them",
        ),
        pytest.param(
            [component("p", cpu="1", affinity=apart(term(HOST, "q"))), component("q", cpu="4")],
            2,
            False,
            id="one repels the other",
        ),
        pytest.param(
            [component("p", node="b"), component("q", cpu="2", affinity=near(term(HOST, "p")))],
            4,
            False,
            id="one follows the other",
        ),
        pytest.param(
            [
                component("p", cpu="7", node="a"),
                component("q", 4, cpu="1", topologySpreadConstraints=[spread(HOST, app="q")]),
            ],
            0,
            False,
            id="spread holds within a set",
        ),
    ],
)
def test_whole_sets(components, expected, exact):
    answer = ask(TWO, *components, together=True)
    assert (answer.replicas, answer.exact) == (expected, exact)


def test_first_fit_takes_the_zones_in_turn():
    cluster = [node(name, cpu="1", labels={ZONE: name[0]}) for name in ("a1", "a2", "b1")]
    answer = ask(cluster, component("p", cpu="1"), component("q", cpu="1"), together=True)
    assert answer.nodes == {"a1": 1, "b1": 1}


def test_sets_draw_on_numa_zones():
    pinned = {"memory": "1Gi", "guaranteed": True}
    pods = [component("p", cpu="3", **pinned), component("q", cpu="2", **pinned)]
    answer = ask([node("a", cpu="16"), aligned("a", 6, 6)], *pods, together=True)
    assert (answer.replicas, answer.limited_by) == (2, {"p: NUMA alignment": 1})


def test_one_pod_a_node_holds_alone_and_in_sets():
    daemon = replace(component("daemon"), one_per_node=True)
    alone = ask([*TWO, node("full", pods=0)], daemon)
    assert (alone.replicas, alone.exact, alone.limited_by) == (2, True, {"one pod a node": 2})
    assert ask(TWO, daemon, component(), together=True).replicas == 2


def test_a_billion_sets_are_not_placed_one_by_one():
    answer = ask([node("a", pods=2 * 10**9)], component("p"), component("q"), together=True)
    assert answer.replicas == 10**9


@pytest.mark.parametrize("components", [[], [component(replicas=0)]])
@pytest.mark.parametrize(("cluster", "expected"), [(TWO, MAX_REPLICAS), ([], 0)])
def test_karmadas_empty_set_is_answered_at_once(components, cluster, expected):
    assert ask(cluster, *components, together=True, partial=True).replicas == expected


@pytest.mark.parametrize(
    ("workload", "expected"),
    [
        pytest.param([component("p", 3, cpu="2")], 10, id="placed first"),
        pytest.param([component("p", 3, cpu="5")], 6, id="a part that fits keeps what it took"),
        pytest.param([component("p", 0, cpu="5")], 16, id="zero replicas"),
    ],
)
def test_assumed_workloads(workload, expected):
    answer = ask(TWO, component(cpu="1"), assumed=[workload])
    assert (answer.replicas, answer.exact) == (expected, False)
