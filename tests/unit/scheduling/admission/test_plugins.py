"""From a template to the pod that the API server would store, or to its refusal."""

import pytest
from msgspec.structs import replace

from schedbus.model.admission import NODE_SELECTOR_ANNOTATION
from schedbus.scheduling.admission.limit_range import RIVAL_DEFAULTS
from schedbus.scheduling.admission.namespace import NODE_SELECTOR
from schedbus.scheduling.admission.tolerations import EXTENDED_RESOURCES
from tests.support.clusters import (
    GPU,
    ask,
    component,
    limit_range,
    priority_class,
    runtime_class,
    taint,
)
from tests.support.objects import container, manifest, node, resourcequota

NODE = node("a", cpu="8", labels={"pool": "x"})
DEFAULTS = {
    "default": {"cpu": "500m"},
    "defaultRequest": {"cpu": "200m"},
    "maxLimitRequestRatio": {"cpu": "4"},
}


def stating(**resources):
    return component(containers=[container("main") | {"resources": resources}])


def outcome(answer):
    refusal = answer.refusal
    return (refusal.kind, refusal.name, refusal.reason) if refusal else answer.replicas


@pytest.mark.parametrize(
    ("resources", "expected"),
    [
        pytest.param({}, 40, id="both are filled in"),
        pytest.param({"limits": {"cpu": "1"}}, 8, id="its own limit is its request"),
        (
            {"requests": {"cpu": "100m"}},
            "container main has a cpu limit of more than 4 times its request",
        ),
        (
            {"requests": {"cpu": "700m"}},
            "container main requests 700m cpu, which is above its limit of 500m cpu",
        ),
    ],
)
def test_limit_range_defaults(resources, expected):
    answer = ask([NODE, limit_range(DEFAULTS)], stating(**resources))
    if isinstance(expected, str):
        expected = ("LimitRange", "default/limits", expected)
    assert (outcome(answer), answer.exact) == (expected, True)


def test_a_limit_range_refuses_by_name_and_only_in_its_namespace():
    most = {"max": {"cpu": "500m"}}
    answer = ask([NODE, limit_range(most)], component(cpu="1", guaranteed=True))
    assert (answer.replicas, answer.fit_on_nodes, answer.refusal.name) == (0, 8, "default/limits")
    assert ask([NODE, limit_range(most, namespace="other")], component(cpu="1")).replicas == 8


def test_rival_defaults_leave_the_count_open():
    ranges = [limit_range({"defaultRequest": {"cpu": cpu}}, name=f"r{cpu}") for cpu in "12"]
    assert ask([NODE, *ranges], stating()).inexact == [RIVAL_DEFAULTS]
    assert ask([NODE, *ranges], component(cpu="4")).exact


def test_a_stored_pod_is_not_admitted_again():
    cluster = [NODE, limit_range({"max": {"cpu": "500m"}})]
    stored = component(cpu="1", priorityClassName="gone", priority=7)
    assert ask(cluster, replace(stored, admitted=True)).replicas == 8
    assert ask(cluster, stored).replicas == 8
    assert ask(cluster, replace(stored, admitted=False)).replicas == 0


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"runtimeClassName": "kata"}, 6),
        ({"runtimeClassName": "kata", "overhead": {"cpu": "0.25"}}, 6),
        ({"runtimeClassName": "kata", "overhead": {"cpu": "1"}}, "the pod states another overhead"),
        ({"runtimeClassName": "nope"}, "there is no such class"),
        (
            {"runtimeClassName": "kata", "nodeSelector": {"pool": "y"}},
            "it selects nodes by another value of pool",
        ),
    ],
)
def test_runtime_class(fields, expected):
    scheduling = {"nodeSelector": {"pool": "x"}, "tolerations": [{"key": "kata"}]}
    cluster = [
        node("a", cpu="8", labels={"pool": "x"}, taints=[taint("kata")]),
        node("b"),
        runtime_class("kata", overhead={"podFixed": {"cpu": "250m"}}, scheduling=scheduling),
    ]
    answer = ask(cluster, component(cpu="1", **fields))
    assert (answer.refusal.reason if answer.refusal else answer.replicas) == expected


def test_quota_scopes_see_the_global_default_class():
    scope = {"scopeName": "PriorityClass", "operator": "In", "values": ["usual"]}
    cluster = [
        NODE,
        priority_class("usual", 0, globalDefault=True),
        priority_class("grander", 5, globalDefault=True),
        resourcequota(
            "team", {"pods": "2"}, used={"pods": "0"}, scopeSelector={"matchExpressions": [scope]}
        ),
    ]
    assert ask(cluster, component(cpu="1")).replicas == 2
    missing = ask(cluster, component(priorityClassName="nope"))
    assert outcome(missing) == ("PriorityClass", "nope", "there is no such class")


@pytest.mark.parametrize(
    ("others", "expected"), [([], (8, [])), ([node("b", cpu="2")], (8, [NODE_SELECTOR]))]
)
def test_a_namespaces_node_selector_is_in_doubt_only_where_it_matters(others, expected):
    home = manifest("v1", "Namespace", "default", annotations={NODE_SELECTOR_ANNOTATION: "pool=x"})
    answer = ask([NODE, home, *others], component(cpu="1"))
    assert (answer.replicas, answer.inexact) == expected


@pytest.mark.parametrize(
    ("gpus", "tolerations", "expected"),
    [
        ("4", [], (0, [EXTENDED_RESOURCES])),
        ("0", [], (0, [])),
        ("4", [{"key": GPU, "operator": "Exists", "effect": "NoSchedule"}], (4, [])),
    ],
)
def test_extended_resource_toleration_is_in_doubt_where_it_matters(gpus, tolerations, expected):
    cluster = [node("a", extended={GPU: gpus}, taints=[taint(GPU)])]
    answer = ask(cluster, component(extended={GPU: "1"}, tolerations=tolerations))
    assert (answer.replicas, answer.inexact) == expected


def test_every_pod_tolerates_an_outage_for_a_while():
    cluster = [node("a", taints=[taint("node.kubernetes.io/not-ready", effect="NoExecute")])]
    assert ask(cluster, component(cpu="1")).replicas == 8


def test_what_cannot_be_seen_is_named_and_refuses_nothing():
    pod = component(cpu="1", priorityClassName="high", runtimeClassName="kata")
    answer = ask([NODE], pod, unwatched=["limitrange", "priorityclass", "runtimeclass"])
    assert answer.replicas == 8
    assert answer.ignored == [
        "LimitRange defaults",
        *(
            f"{k} objects, which are not watched"
            for k in ("limitrange", "priorityclass", "runtimeclass")
        ),
    ]
