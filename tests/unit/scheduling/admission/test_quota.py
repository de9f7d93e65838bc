import pytest

from schedbus.scheduling.admission.quota import LIMIT_RANGE
from tests.support.clusters import GPU, apart, ask, component, priority_class, term
from tests.support.objects import node, resourcequota

PLENTY = {GPU: "1k", "ephemeral-storage": "1Ti", "hugepages-2Mi": "1Ti"}
NODE = node("n1", cpu="1k", memory="1Ti", pods=100, extended=PLENTY)
REQUESTS = {"cpu": "1", "memory": "1Gi", "ephemeral-storage": "1Gi", "hugepages-2Mi": "2Mi", GPU: 2}
MAIN = {"resources": {"requests": REQUESTS, "limits": REQUESTS | {"cpu": "2"}}}
POD = component(containers=[MAIN])
CLASSES = [priority_class("high", 0), priority_class("low", 0)]


def quota(hard, used=None, name="team", **options):
    return resourcequota(name, hard, used=dict.fromkeys(hard, "0") | (used or {}), **options)


def scoped(*requirements):
    keys = ("scopeName", "operator", "values")
    expressions = [dict(zip(keys, each, strict=False)) for each in requirements]
    return {"scopeSelector": {"matchExpressions": expressions}}


@pytest.mark.parametrize(
    ("hard", "used", "expected"),
    [
        ({"cpu": "10"}, {"cpu": "2500m"}, 7),
        ({"requests.memory": "4Gi"}, {}, 4),
        ({"limits.cpu": "10"}, {}, 5),
        ({"pods": "5"}, {"pods": "2"}, 3),
        ({"count/pods": "6"}, {}, 6),
        ({"requests.ephemeral-storage": "3Gi"}, {}, 3),
        ({"hugepages-2Mi": "8Mi"}, {}, 4),
        ({f"requests.{GPU}": "7"}, {}, 3),
        pytest.param({"cpu": "3", "requests.cpu": "9"}, {}, 3, id="the tighter of two names"),
        pytest.param({"cpu": "3"}, {"cpu": "9"}, 0, id="overdrawn is zero"),
        pytest.param({"services": "0"}, {}, 100, id="not about pods"),
        pytest.param({"requests.a.io/b": "1"}, {"requests.a.io/b": "2"}, 100, id="not drawn on"),
        pytest.param({"pods": "500"}, {}, 100, id="nodes are tighter"),
    ],
)
def test_lines(hard, used, expected):
    answer = ask([NODE, *CLASSES, quota(hard, used)], POD)
    assert (answer.replicas, answer.fit_on_nodes, answer.exact) == (expected, 100, True)


def test_the_tightest_quota_of_the_namespace_is_named():
    quotas = [
        quota({"pods": "9"}, name="loose"),
        quota({"memory": "8Gi"}, {"memory": "5632Mi"}, name="tight"),
        quota({"pods": "0"}, namespace="other"),
    ]
    found = ask([NODE, *CLASSES, *quotas], POD).quota
    assert (found.name, found.resource, found.replicas) == ("default/tight", "memory", 2)
    assert found.reason == "2560Mi of 8Gi left"


@pytest.mark.parametrize(
    ("scopes", "fields", "applies"),
    [
        ({"scopes": ["BestEffort"]}, {}, True),
        ({"scopes": ["BestEffort"]}, {"cpu": "1"}, False),
        ({"scopes": ["NotBestEffort"]}, {"cpu": "1"}, True),
        ({"scopes": ["Terminating"]}, {}, False),
        ({"scopes": ["Terminating"]}, {"activeDeadlineSeconds": 5}, True),
        ({"scopes": ["NotTerminating", "NotBestEffort"]}, {}, False),
        ({"scopes": ["NotTerminating", "NotBestEffort"]}, {"cpu": "1"}, True),
        ({"scopes": ["PriorityClass"]}, {}, False),
        ({"scopes": ["PriorityClass"]}, {"priorityClassName": "high"}, True),
        (scoped(("PriorityClass", "In", ["high"])), {"priorityClassName": "high"}, True),
        (scoped(("PriorityClass", "In", ["high"])), {"priorityClassName": "low"}, False),
        (scoped(("PriorityClass", "NotIn", ["high"])), {}, True),
        (scoped(("PriorityClass", "DoesNotExist"), ("Terminating", "Exists")), {}, False),
        ({"scopes": ["CrossNamespacePodAffinity"]}, {"affinity": apart(term("k"))}, False),
        (
            {"scopes": ["CrossNamespacePodAffinity"]},
            {"affinity": apart(term("k", namespaceSelector={}))},
            True,
        ),
        ({"scopes": ["VolumeAttributesClass"]}, {}, False),
    ],
)
def test_scopes(scopes, fields, applies):
    answer = ask([NODE, *CLASSES, quota({"pods": "1"}, **scopes)], component(**fields))
    assert answer.replicas == (1 if applies else 100)


def test_a_pod_that_does_not_state_what_is_limited_is_refused():
    answer = ask([NODE, *CLASSES, quota({"limits.cpu": "10"})], component(cpu="1"))
    assert (answer.replicas, answer.inexact) == (0, [])
    assert answer.quota.reason == "every container must state limits.cpu"
    unsure = ask([NODE, quota({"limits.cpu": "10"})], component(cpu="1"), unwatched=["limitrange"])
    assert (unsure.replicas, unsure.inexact) == (0, [LIMIT_RANGE])


@pytest.mark.parametrize(("line", "expected"), [(f"requests.{GPU}", 0), ("requests.storage", 100)])
def test_usage_that_is_not_counted_yet_holds_back_every_pod(line, expected):
    uncounted = resourcequota("team", {line: "8"}, used={})
    assert ask([NODE, *CLASSES, uncounted], component()).replicas == expected


def test_a_set_is_charged_for_its_components_in_scope():
    limit = quota({"cpu": "20"}, **scoped(("PriorityClass", "In", ["high"])))
    high = component("worker", 3, cpu="2", priorityClassName="high")
    assert (
        ask([NODE, *CLASSES, limit], high, component("ps", 2, cpu="5"), together=True).replicas == 3
    )


@pytest.mark.parametrize(
    ("namespace", "replicas", "expected"), [("default", 4, 6), ("default", 40, 0), ("other", 4, 10)]
)
def test_assumed_workloads_are_charged_first(namespace, replicas, expected):
    assumed = [[component("coming", replicas, cpu="1", namespace=namespace)]]
    answer = ask([NODE, *CLASSES, quota({"cpu": "10"})], component(cpu="1"), assumed=assumed)
    assert answer.replicas == expected


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        pytest.param(quota({GPU: "6"}), 3, id="a bare extended resource"),
        pytest.param(quota({"limits.cpu": "1"}), 100, id="limits are unknown"),
        pytest.param(quota({"pods": "1"}, scopes=["NotTerminating"]), 100, id="so is this scope"),
        pytest.param(resourcequota("team", {"cpu": "1"}, used={}), 100, id="no usage"),
    ],
)
def test_a_partly_known_pod(limit, expected):
    pod = component(containers=[{"resources": {"requests": REQUESTS}}])
    assert ask([NODE, *CLASSES, limit], pod, partial=True).replicas == expected
