"""Estimates by the rules that tie a pod's place to those of other pods."""

import pytest

from schedbus.scheduling.rules.affinity.rule import UNKNOWN_NAMESPACES
from schedbus.scheduling.solve.count import FIRST_POD, ORDER
from tests.support.clusters import (
    HOST,
    WEB,
    apart,
    ask,
    component,
    listening,
    near,
    resident,
    spread,
    taint,
    term,
)
from tests.support.objects import manifest, node

# Room for 10 pods in zone a, 3 in zone b and 2 outside any zone.
NODES = [
    node("a1", cpu="5", labels={"zone": "a"}),
    node("a2", cpu="5", labels={"zone": "a"}),
    node("b1", cpu="3", labels={"zone": "b"}),
    node("x1", cpu="2"),
]
DB = {"app": "db"}
NAMED_OTHER = {"matchLabels": {"kubernetes.io/metadata.name": "other"}}


def count(others=(), **fields):
    answer = ask([*NODES, *others], component(cpu="1", **fields))
    return answer.replicas, answer.inexact


@pytest.mark.parametrize(
    ("fields", "limit"),
    [
        ({"affinity": apart(term(HOST))}, "pod anti-affinity"),
        ({"containers": [listening(80)]}, "host port"),
    ],
)
def test_one_to_a_node(fields, limit):
    answer = ask([node("a"), node("b")], component(**fields))
    assert (answer.replicas, answer.exact, answer.limited_by) == (2, True, {limit: 2})


@pytest.mark.parametrize(("phase", "expected"), [("Pending", 1), ("Succeeded", 2)])
def test_a_port_is_taken_until_its_pod_finishes(phase, expected):
    holder = resident("holder", "a", phase=phase, containers=[listening(80)])
    answer = ask([node("a"), node("b"), holder], component(containers=[listening(80)]))
    assert answer.replicas == expected


@pytest.mark.parametrize(
    ("terms", "others", "expected"),
    [
        pytest.param([term("zone")], [], 4, id="one to a zone, and any outside"),
        pytest.param([term("zone"), term(HOST)], [], 3, id="nested keys"),
        pytest.param([term("zone", "db")], [resident("db", "a1", labels=DB)], 5, id="running pod"),
        pytest.param(
            [term("zone", "db")],
            [resident("db", "a1", labels=DB, deleted=True)],
            5,
            id="a terminating pod still counts",
        ),
        pytest.param(
            [term("zone", "db")],
            [resident("db", "a1", labels=DB, phase="Failed")],
            15,
            id="a finished one does not",
        ),
        pytest.param([{"topologyKey": HOST}], [], 15, id="no selector matches nothing"),
        pytest.param([term(HOST, labelSelector={})], [], 4, id="an empty one everything"),
        pytest.param(
            [term(HOST, labelSelector={}, matchLabelKeys=["app"])],
            [resident("db", "a1", labels=DB)],
            4,
            id="matchLabelKeys",
        ),
        pytest.param(
            [term(HOST, labelSelector={}, mismatchLabelKeys=["app"])],
            [resident("db", "a1", labels=DB)],
            10,
            id="mismatchLabelKeys",
        ),
    ],
)
def test_anti_affinity(terms, others, expected):
    assert count(others, affinity=apart(*terms)) == (expected, [])


@pytest.mark.parametrize(
    ("scope", "expected"),
    [
        ({}, (15, [])),
        ({"namespaces": ["other"]}, (5, [])),
        ({"namespaceSelector": {}}, (5, [])),
        ({"namespaceSelector": NAMED_OTHER}, (5, [])),
        ({"namespaceSelector": {"matchLabels": {"team": "a"}}}, (5, [])),
        ({"namespaceSelector": {"matchLabels": {"team": "b"}}}, (15, [])),
    ],
)
def test_namespaces_of_a_term(scope, expected):
    other = resident("db", "a1", labels=DB, namespace="other")
    home = manifest("v1", "Namespace", "other", labels={"team": "a"})
    assert count([other, home], affinity=apart(term("zone", "db", **scope))) == expected


def test_without_the_labels_of_namespaces_the_reading_that_admits_fewer_holds():
    cluster = [node("a"), resident("db", "a", labels=DB, namespace="other")]
    shy = apart(term(HOST, "db", namespaceSelector={"matchLabels": {"team": "b"}}))
    answer = ask(cluster, component(affinity=shy), unwatched=["namespace"])
    assert (answer.replicas, answer.inexact) == (0, [UNKNOWN_NAMESPACES])


@pytest.mark.parametrize(("namespace", "expected"), [("default", 5), ("other", 15)])
def test_running_pods_keep_a_pod_away_too(namespace, expected):
    shy = resident("shy", "a1", namespace=namespace, affinity=apart(term("zone")))
    assert count([shy]) == (expected, [])


@pytest.mark.parametrize(
    ("terms", "others", "expected"),
    [
        pytest.param([term("zone", "db")], [], (0, []), id="nobody to join"),
        pytest.param([term("zone", "db")], [resident("d", "a1", labels=DB)], (10, []), id="joins"),
        pytest.param(
            [term("zone", "db"), term("zone", "cache")],
            [resident("d", "a1", labels=DB), resident("c", "a1", labels={"app": "cache"})],
            (0, []),
            id="one pod must match every term",
        ),
        pytest.param([term("zone")], [], (10, [FIRST_POD]), id="the first of its kind chooses"),
        pytest.param(
            [term("zone")], [resident("w", "b1", labels=WEB)], (3, []), id="one has chosen"
        ),
        pytest.param(
            [term("zone")],
            [resident("hog", "a1", cpu="5"), resident("hog2", "a2", cpu="2")],
            (3, []),
            id="every choice gives the same",
        ),
    ],
)
def test_affinity(terms, others, expected):
    assert count(others, affinity=near(*terms)) == expected


ON_B = {"labels": WEB, "node": "b1"}
FENCED = [node("c1", labels={"zone": "c"}, taints=[taint("fenced")])]


@pytest.mark.parametrize(
    ("constraint", "others", "expected"),
    [
        pytest.param(spread("zone"), [], 7, id="the smallest zone sets the pace"),
        pytest.param(spread("zone", 3), [], 9, id="maxSkew"),
        pytest.param(spread(HOST), [], 11, id="over nodes"),
        pytest.param(spread("zone", minDomains=3), [], 2, id="too few domains"),
        pytest.param(spread("rack"), [], 0, id="no node has the label"),
        pytest.param(spread("zone", whenUnsatisfiable="ScheduleAnyway"), [], 15, id="soft"),
        pytest.param(spread("zone", labelSelector={}), [], 13, id="an empty selector counts none"),
        pytest.param(spread("zone"), [resident("w", **ON_B)], 8, id="running pods count"),
        pytest.param(spread("zone"), [resident("w", deleted=True, **ON_B)], 7, id="not leaving"),
        pytest.param(spread("zone"), [resident("w", namespace="b", **ON_B)], 7, id="nor foreign"),
        pytest.param(spread("zone"), FENCED, 2, id="a tainted zone holds the others back"),
        pytest.param(spread("zone", nodeTaintsPolicy="Honor"), FENCED, 7, id="unless honoured"),
        pytest.param(
            spread("zone", app="db"),
            [resident(name, "a1", labels=DB) for name in "pq"],
            3,
            id="by other pods alone",
        ),
    ],
)
def test_spread(constraint, others, expected):
    assert count(others, topologySpreadConstraints=[constraint]) == (expected, [])


@pytest.mark.parametrize(("policy", "expected"), [("", 10), ("Honor", 10), ("Ignore", 1)])
def test_spread_and_node_selection(policy, expected):
    constraints = [spread("zone", nodeAffinityPolicy=policy)]
    assert count(nodeSelector={"zone": "a"}, topologySpreadConstraints=constraints)[0] == expected


def test_spread_with_one_pod_to_a_node_is_exact():
    fields = {"affinity": apart(term(HOST)), "topologySpreadConstraints": [spread("zone")]}
    assert count(**fields) == (3, [])


def test_two_spreads_depend_on_the_order():
    assert count(topologySpreadConstraints=[spread("zone"), spread(HOST)]) == (5, [ORDER])


def test_a_label_that_a_controller_will_set_is_a_doubt():
    constraint = spread("zone", matchLabelKeys=["pod-template-hash"])
    _, [doubt] = count(topologySpreadConstraints=[constraint])
    assert "pod-template-hash" in doubt
