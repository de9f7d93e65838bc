import pytest

from schedbus.model.estimates import EstimateQuery
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.solve.grow import estimate_with_growth
from tests.support.clusters import HOST, apart, cluster_of, component, resident, spread, term
from tests.support.objects import node, resourcequota

AGENT = {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "agent", "uid": "1"}}
CLUSTER = [
    node("a", cpu="4", labels={"zone": "x"}),
    node("b", cpu="4", labels={"zone": "y"}),
    resident("agent", "a", cpu="1", owner=AGENT),
    resident("other", "a", cpu="3"),
]


def grow(wanted, *more, **pod):
    query = EstimateQuery(components=(component(replicas=wanted, **pod),), grow="a")
    return estimate_with_growth(query, cluster_of([*CLUSTER, *more]), Budget())


@pytest.mark.parametrize(("wanted", "nodes"), [(4, 0), (5, 1), (7, 1), (8, 2), (100, 32)])
def test_each_copy_gives_what_its_daemons_leave(wanted, nodes):
    answer = grow(wanted, cpu="1")
    assert (answer.nodes_needed, answer.growth.exact, answer.replicas) == (nodes, True, 4)


def test_each_copy_is_a_host_of_its_own():
    assert grow(7, affinity=apart(term(HOST))).nodes_needed == 5


@pytest.mark.parametrize(
    ("more", "pod", "reason"),
    [
        ([], {"cpu": "5"}, "a node like it takes no pod: insufficient cpu"),
        ([], {"cpu": "1", "nodeSelector": {"zone": "y"}}, "nodeSelector does not match"),
        ([], {"cpu": "1", "topologySpreadConstraints": [spread("zone")]}, "spread over zone"),
        (
            [resourcequota("q", {"pods": "9"}, used={"pods": "0"})],
            {"cpu": "1"},
            "default/q admits 9",
        ),
    ],
)
def test_why_no_number_would_do(more, pod, reason):
    answer = grow(20, *more, **pod)
    assert answer.nodes_needed is None
    assert reason in answer.growth.reason
