"""Nominated pods, the count with preemption, and the likely victims."""

import pytest

from schedbus.model.estimates import EstimateQuery
from schedbus.scheduling import registry
from schedbus.scheduling.solve.estimate import Cluster, estimate
from tests.support.clusters import (
    HOST,
    add,
    apart,
    ask,
    component,
    disruption_budget,
    listening,
    priority_class,
    resident,
    spread,
    taint,
    term,
)
from tests.support.objects import node, pod, resourcequota

CLASSES = [priority_class(f"p{value}", value) for value in (50, 100, 101)]
FULL = [
    node("n", cpu="8"),
    resident("a", "n", cpu="3", priority=0, labels={"app": "a"}),
    resident("b", "n", cpu="3", priority=10),
    resident("c", "n", cpu="2", priority=100),
    *CLASSES,
]


def nominated(node_name, **fields):
    waiting = pod("waiting", priority=100, **fields) | {"status": {"nominatedNodeName": node_name}}
    waiting["metadata"]["uid"] = "its-uid"
    return waiting


def victims(answer):
    return [(each.name, each.budget) for each in answer.preemption.victims]


@pytest.mark.parametrize(("name", "expected"), [("", 2), ("p100", 2), ("p101", 8)])
def test_a_nominated_pod_holds_room_against_no_higher_priority(name, expected):
    cluster = [node("n", cpu="8"), nominated("n", cpu="6"), *CLASSES]
    answer = ask(cluster, component(cpu="1", priorityClassName=name))
    assert (answer.replicas, answer.exact) == (expected, True)


def test_a_terminating_victim_and_its_preemptor_both_hold_room():
    cluster = [
        node("n", cpu="8"),
        resident("v", "n", cpu="2", deleted=True),
        nominated("n", cpu="7"),
    ]
    assert ask(cluster, component(cpu="1")).replicas == 0


def test_a_pod_is_not_kept_out_by_its_own_nomination():
    itself = component(cpu="6", priority=100)
    itself.template.metadata.uid = "its-uid"
    assert ask([node("n", cpu="8"), nominated("n", cpu="6")], itself).replicas == 1


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({"containers": [listening(80)]}, {"containers": [listening(80)]}),
        ({"affinity": apart(term("zone"))}, {"cpu": "8"}),
        ({"labels": {"app": "db"}}, {"cpu": "8", "affinity": apart(term("zone", "db"))}),
    ],
)
def test_a_nominated_pod_closes_its_own_node_alone(theirs, ours):
    nodes = [node(name, labels={"zone": "z"}) for name in "mn"]
    assert ask([*nodes, nominated("n", **theirs)], component(**ours)).nodes == {"m": 1}


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({"affinity": apart(term("zone"))}, {}),
        ({"labels": {"app": "web"}}, {"topologySpreadConstraints": [spread(HOST)]}),
        ({}, {"topologySpreadConstraints": [spread(HOST, labelSelector={})]}),
    ],
)
def test_a_count_that_a_nominated_pod_may_yet_change_is_not_exact(theirs, ours):
    nodes = [node(name, labels={"zone": "z"}) for name in "mn"]
    assert ask(nodes, component(**ours)).exact
    assert not ask([*nodes, nominated("n", **theirs)], component(**ours)).exact


def test_the_least_important_pod_goes_first():
    answer = ask(FULL, component(cpu="3", priorityClassName="p50"))
    assert (answer.replicas, answer.with_preemption, answer.preemption.exact) == (0, 2, True)
    assert victims(answer) == [("a", "")]


def test_a_budget_spares_its_pod_for_as_long_as_another_will_do():
    cluster = [*FULL, disruption_budget("keep", 0, "a")]
    assert victims(ask(cluster, component(cpu="3", priorityClassName="p50"))) == [("b", "")]
    both = ask(cluster, component(replicas=2, cpu="3", priorityClassName="p50"))
    assert victims(both) == [("b", ""), ("a", "default/keep")]


def test_the_node_with_the_least_harm_is_chosen():
    other = [node("m", cpu="3"), resident("x", "m", cpu="3", priority=-5)]
    answer = ask([*FULL, *other], component(cpu="3", priorityClassName="p50"))
    assert (answer.with_preemption, victims(answer)) == (3, [("x", "")])


def test_a_victim_may_be_in_the_way_by_any_rule():
    cluster = [node("n"), resident("shy", "n", affinity=apart(term(HOST))), resident("ok", "n")]
    answer = ask([*cluster, *CLASSES], component(cpu="4", priorityClassName="p50"))
    assert (answer.replicas, answer.with_preemption, victims(answer)) == (0, 2, [("shy", "")])
    assert answer.preemption.exact


@pytest.mark.parametrize(
    ("priorities", "exact"),
    [
        pytest.param([0], False, id="the victim closes other nodes too"),
        pytest.param([0, 100], True, id="another pod would keep the zone closed"),
    ],
)
def test_evictions_that_bear_on_other_nodes_are_not_exact(priorities, exact):
    nodes = [node(name, labels={"zone": "z"}) for name in "ab"]
    shy = [resident(f"p{n}", "a", priority=n, affinity=apart(term("zone"))) for n in priorities]
    answer = ask([*nodes, *shy, *CLASSES], component(priorityClassName="p50"))
    assert answer.preemption.exact == exact


@pytest.mark.parametrize(
    ("more", "name"),
    [
        pytest.param([], "", id="no pod is lower"),
        pytest.param([priority_class("shy", 50, preemptionPolicy="Never")], "shy", id="Never"),
        pytest.param([node("n", cpu="8", taints=[taint("x")])], "p50", id="a taint"),
        pytest.param([resourcequota("q", {"pods": "3"}, used={"pods": "3"})], "p50", id="a quota"),
    ],
)
def test_what_preemption_cannot_change(more, name):
    assert ask([*FULL, *more], component(cpu="3", priorityClassName=name)).with_preemption == 0


def test_priority_zero_preempts_negative_ones():
    cluster = [node("n"), resident("filler", "n", cpu="8", priority=-1), priority_class("fill", -1)]
    assert ask(cluster, component(cpu="1")).with_preemption == 8


def test_pods_are_not_loaded_where_none_can_be_lower():
    state = registry.DEFAULT.new_state(lazy_pods=True)
    for each in (node("n"), *CLASSES):
        add(state, each)
    query = EstimateQuery(components=(component(cpu="1"),))
    assert estimate(query, Cluster(registry.DEFAULT, state)).with_preemption == 8
