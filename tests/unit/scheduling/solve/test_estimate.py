"""Estimates by the rules that look at one node at a time, and what an answer says."""

import contextlib
import random
from collections import Counter
from dataclasses import replace

import pytest

from schedbus.kinds import COLOCATION
from schedbus.model.errors import InputError, NotReadyError
from schedbus.model.estimates import MAX_REPLICAS, EstimateQuery
from schedbus.scheduling import registry
from schedbus.scheduling.admission.priority import Priority
from schedbus.scheduling.budget import Budget, FirstTry, OverBudgetError
from schedbus.scheduling.cycle import KindView
from schedbus.scheduling.framework import Profile, Rule
from schedbus.scheduling.rules.node_selection import misfit
from schedbus.scheduling.rules.resources import NodeResources
from schedbus.scheduling.solve.estimate import Cluster, estimate
from schedbus.scheduling.state.cluster import PodsNotLoadedError
from tests.support.clusters import (
    GPU,
    HOST,
    apart,
    ask,
    cluster_of,
    component,
    listening,
    near,
    on_nodes,
    requirement,
    resident,
    spread,
    taint,
    term,
    typed,
)
from tests.support.objects import container, node

SIDECAR = container("side", cpu="500m", restartPolicy="Always")


def test_each_node_is_rounded_down_by_itself():
    answer = ask([node("a", cpu="3500m"), node("b", cpu="900m")], component(replicas=16, cpu="1"))
    assert (answer.replicas, answer.wanted, answer.exact) == (3, 16, True)
    assert (answer.nodes, answer.excluded) == ({"a": 3}, {"insufficient cpu": 1})


@pytest.mark.parametrize(
    ("init", "cpu", "replicas"),
    [([SIDECAR], 1500, 4), ([SIDECAR, container("setup", cpu="2")], 2500, 2)],
)
def test_the_effective_request_is_used_and_shown(init, cpu, replicas):
    answer = ask([node("a", cpu="6")], component(cpu="1", initContainers=init))
    assert (answer.request, answer.replicas) == ({"cpu": cpu}, replicas)


@pytest.mark.parametrize(("held", "expected"), [(9, 1), (10, 0), (11, 0)])
@pytest.mark.parametrize("cpu", [None, "100m"])
def test_pod_slots(held, expected, cpu):
    pods = [resident(f"p{index}", "a") for index in range(held)]
    answer = ask([node("a", pods=10), *pods], component(cpu=cpu))
    assert answer.replicas == expected
    assert answer.excluded == ({} if expected else {"too many pods": 1})


@pytest.mark.parametrize(
    ("cluster", "fields", "expected"),
    [
        pytest.param([], {}, 0, id="no nodes"),
        pytest.param([node("a")], {"cpu": "9"}, 0, id="fits nowhere"),
        pytest.param([node("a")], {"extended": {GPU: "1"}}, 0, id="absent is zero"),
        pytest.param([node("a")], {"extended": {GPU: "0"}}, 110, id="zero asks for nothing"),
        pytest.param([node("a")], {"memory": "1e30"}, 0, id="beyond 64 bits"),
        pytest.param(
            [node("a"), resident("hog", "a", cpu="9")],
            {"memory": "16Gi"},
            2,
            id="overcommitted in what it does not ask for",
        ),
        pytest.param(
            [node("a", memory=str(2**60 + 1))], {"memory": str(2**60 + 2)}, 0, id="beyond a double"
        ),
        pytest.param(
            [node("a", extended={"hugepages-1Gi": "4Gi"}), resident("b", "a", memory="32Gi")],
            {"extended": {"hugepages-1Gi": "2Gi"}},
            2,
            id="hugepages are not memory",
        ),
        pytest.param([node("a", ready=False)], {"cpu": "8"}, 1, id="readiness alone is no rule"),
        pytest.param([node("a"), node("b")], {"cpu": "1", "node": "b"}, 8, id="nodeName"),
        pytest.param(
            [node(name, pods=MAX_REPLICAS) for name in "ab"], {}, MAX_REPLICAS, id="int32 at most"
        ),
    ],
)
def test_count(cluster, fields, expected):
    answer = ask(cluster, component(**fields))
    assert (answer.replicas, answer.exact) == (expected, True)


def test_a_cordoned_node_contributes_only_with_the_toleration():
    cluster = [node("a"), node("b", unschedulable=True)]
    toleration = {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}
    plain = ask(cluster, component(cpu="4"))
    assert (plain.nodes, plain.excluded) == ({"a": 2}, {"cordoned": 1})
    assert ask(cluster, component(cpu="4", tolerations=[toleration])).nodes == {"a": 2, "b": 2}


def test_every_node_has_one_reason():
    cluster = [
        node("by-cpu", cpu="2"),
        node("by-memory", memory="3Gi"),
        node("by-slots", pods=1),
        node("small", memory="1Mi"),
        node("tainted", taints=[taint("gpu")]),
        node("tainted-and-small", cpu="0", taints=[taint("gpu")]),
        node("spot", labels={"spot": "yes"}),
    ]
    answer = ask(cluster, component(cpu="1", memory="1Gi"), selector="!spot")
    assert answer.nodes == {"by-cpu": 2, "by-memory": 3, "by-slots": 1}
    assert answer.node_limits == {"by-cpu": "cpu", "by-memory": "memory", "by-slots": "pods"}
    assert answer.limited_by == {"cpu": 1, "memory": 1, "pods": 1}
    assert list(answer.excluded.items()) == [
        ("untolerated taint gpu:NoSchedule", 2),
        ("insufficient memory", 1),
        ("not selected", 1),
    ]


def test_reasons_are_data():
    cluster = [
        node("busy", cpu="8"),
        resident("a", "busy", cpu="5"),
        node("busier", cpu="8"),
        resident("b", "busier", cpu="7"),
        node("small", cpu="2"),
        node("free", cpu="9"),
        node("tainted", taints=[taint("gpu")]),
    ]
    found = [
        (
            r.rule,
            r.code,
            r.nodes,
            r.excluded,
            r.curable,
            r.resource,
            r.requested,
            r.free,
            r.most_free,
        )
        for r in ask(cluster, component(cpu="4")).reasons
    ]
    assert found == [
        ("resources", "insufficient", 2, True, True, "cpu", 4000, 4000, 3000),
        ("resources", "insufficient", 1, False, True, "cpu", 4000, 9000, 9000),
        ("resources", "insufficient", 1, True, False, "cpu", 4000, 2000, 2000),
        ("node-selection", "taint", 1, True, False, "", 0, 0, 0),
    ]


def test_eviction_cannot_cure_a_node_that_is_too_small_in_any_resource():
    cluster = [node("a", cpu="4", memory="1Gi"), resident("b", "a", cpu="4")]
    [reason] = ask(cluster, component(cpu="1", memory="2Gi")).reasons
    assert (reason.message, reason.curable) == ("insufficient cpu", False)


def test_a_missing_device_is_named_before_missing_cpu():
    answer = ask([node("a")], component(cpu="64", extended={GPU: "1"}))
    assert answer.excluded == {f"insufficient {GPU}": 1}


def test_judging_groups_of_nodes_equals_judging_each():
    rng = random.Random(4)
    values = {"serial": [str(n) for n in range(40)], "zone": ["a", "b"]}
    manifests = [
        node(
            str(index),
            labels={key: rng.choice(values[key]) for key in values if rng.random() < 0.9},
            taints=[taint("gpu")] if rng.random() < 0.1 else [],
        )
        for index in range(50)
    ]
    cluster = cluster_of(manifests)

    def random_term():
        key, operator = rng.choice(list(values)), rng.choice(["In", "NotIn", "Gt", "Exists", ""])
        if not operator:
            return {"matchFields": [requirement("metadata.name", "NotIn", str(rng.randrange(60)))]}
        named = [] if operator == "Exists" else [rng.choice(values[key])]
        return {"matchExpressions": [requirement(key, operator, *named)]}

    for _ in range(200):
        extra = rng.choice([{}, {}, {"node": "0"}, {"nodeSelector": {"serial": "7"}}])
        pod = component(affinity=on_nodes(random_term(), random_term()), **extra)
        reasons = [misfit(pod.template.spec, each) for each in cluster.state.index.nodes]
        answer = estimate(EstimateQuery(components=(pod,)), cluster)
        assert answer.excluded == Counter(each.refusal for each in reasons if each)


def test_a_long_tail_of_reasons_is_summed_up():
    cluster = [node(f"n{index}", taints=[taint(f"t{index}")]) for index in range(60)]
    excluded = ask(cluster, component()).excluded
    assert (len(excluded), excluded["other reasons"], sum(excluded.values())) == (51, 10, 60)


def test_nodes_are_paged_and_counts_are_not():
    cluster = [node(name, cpu="0" if name == "b" else "1") for name in "abcde"]
    first = ask(cluster, component(cpu="1"), limit=2)
    second = ask(cluster, component(cpu="1"), limit=2, after=first.next)
    assert (list(first.nodes), list(second.nodes), second.next) == (["a", "c"], ["d", "e"], None)
    assert first.replicas == second.replicas == 4


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, []),
        ({"schedulerName": "volcano"}, ["Volcano queues"]),
        ({"schedulerName": "mine"}, ["rules of the scheduler mine"]),
    ],
)
def test_what_is_not_modelled_is_named(fields, expected):
    pod = component(**({"cpu": "1", "memory": "1Gi"} | fields))
    assert ask([node("a")], pod, ignored=("volumes",)).ignored == [*expected, "volumes"]


@pytest.mark.parametrize(
    ("components", "options", "message"),
    [
        ([], {}, "exactly one component"),
        ([component()] * 2, {}, "exactly one component"),
        ([component()] * 65, {"together": True}, "at most 64 components"),
        ([component(replicas=0)], {"together": True}, "at least one pod"),
        ([component(replicas=-1)], {}, "web: replicas must be between"),
        ([component(cpu="2 cores")], {}, r"web: containers\[0\].resources.requests.cpu: '2 cores'"),
        ([component(overhead={"cpu": "-1"})], {}, "overhead.cpu: must not be negative"),
        ([component(extended={"gpu": "1"})], {}, "gpu: is not a resource"),
        ([component(affinity=near(term("")))], {}, "needs a topologyKey"),
        ([component(topologySpreadConstraints=[spread(HOST, 0)])], {}, "maxSkew above 0"),
        ([component()], {"selector": "a in b"}, "label selector"),
        ([component()], {"limit": 1001}, "limit must be between"),
        ([component()], {"after": "n" * 300_000}, "at most 262144 bytes"),
    ],
)
def test_a_bad_query_is_refused_with_its_cause(components, options, message):
    with pytest.raises(InputError, match=message):
        ask([node("a")], *components, **options)


def test_endless_work_is_refused():
    cluster = cluster_of([node(name, pods=10**9, labels={"zone": name}) for name in "ab"])
    pod = component(topologySpreadConstraints=[spread("zone"), spread(HOST)])
    with pytest.raises(OverBudgetError, match="too much work"):
        estimate(EstimateQuery(components=(pod,)), cluster, Budget(20_000))


def test_a_guess_at_the_work_ends_a_first_try_but_refuses_no_question():
    cluster = cluster_of([node(f"n{number}", cpu="1") for number in range(400)])
    query = EstimateQuery(
        components=(component("launcher", cpu="1"), component("worker", cpu="1")), together=True
    )
    enough = Budget()
    assert estimate(query, cluster, enough).replicas == 200
    assert estimate(query, cluster, Budget(enough.spent)).replicas == 200
    with pytest.raises(OverBudgetError):
        estimate(query, cluster, FirstTry(enough.spent))
    assert estimate(query, cluster, FirstTry(enough.spent * 3)).replicas == 200


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"cpu": "1"}, False),
        ({"topologySpreadConstraints": [spread(HOST, whenUnsatisfiable="ScheduleAnyway")]}, False),
        ({"topologySpreadConstraints": [spread(HOST)]}, True),
        ({"affinity": near(term(HOST))}, True),
        ({"affinity": apart(term(HOST))}, True),
        ({"containers": [listening(80)]}, True),
    ],
)
def test_which_queries_need_the_pods(fields, expected):
    state = registry.DEFAULT.new_state(lazy_pods=True)
    state.add_node(typed(node("a")))
    with pytest.raises(PodsNotLoadedError) if expected else contextlib.nullcontext():
        answer = estimate(
            EstimateQuery(components=(component(**fields),)), Cluster(registry.DEFAULT, state)
        )
        assert answer.replicas


def test_a_kind_holds_up_only_the_answers_that_read_it():
    class ReadsConfigMaps(Rule):
        kinds = (COLOCATION,)

        def applies_to(self, pod_set):
            return pod_set.name == "needy" and self.cycle.require(COLOCATION)

    profile = Profile([Priority], [NodeResources, ReadsConfigMaps])
    views = {COLOCATION: KindView(problem="colocation is syncing")}
    cluster = replace(
        cluster_of([node("a")], profile=profile), view_of=lambda kind: views.get(kind, KindView())
    )
    assert not estimate(EstimateQuery(components=(component(),)), cluster).stale
    needy = (component("needy"),)
    with pytest.raises(NotReadyError, match="not ready: colocation is syncing"):
        estimate(EstimateQuery(components=needy), cluster)
    assert estimate(EstimateQuery(components=needy, allow_stale=True), cluster).stale
