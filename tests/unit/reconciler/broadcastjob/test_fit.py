import pytest

from schedbus_reconciler.broadcastjob.fit import Fleet
from schedbus_reconciler.broadcastjob.fit import fits as holds
from schedbus_reconciler.broadcastjob.pods import Member
from tests.broadcastjob.values import TAINT, TOLERATION, job, member, node, requiring
from tests.support.objects import container, pod_spec

CORDON_TOLERATION = {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}
SSD = {"disk": "ssd"}


def template(**options):
    return job(template=pod_spec(**options)).spec.template.spec


@pytest.mark.parametrize(
    ("spec", "target", "fits"),
    [
        pytest.param({}, {"ready": False}, True, id="conditions do not matter"),
        pytest.param({"nodeSelector": SSD}, {"labels": SSD}, True, id="selector matches"),
        pytest.param({"nodeSelector": SSD}, {}, False, id="selector does not"),
        pytest.param(
            {"affinity": requiring({"key": "disk", "operator": "Exists"})}, {}, False, id="affinity"
        ),
        pytest.param({"node": "a"}, {}, True, id="nodeName selects its node"),
        pytest.param({"node": "b"}, {}, False, id="and no other"),
        pytest.param({}, {"taints": [TAINT]}, False, id="a taint repels"),
        pytest.param({"tolerations": [TOLERATION]}, {"taints": [TAINT]}, True, id="if untolerated"),
        pytest.param({}, {"unschedulable": True}, False, id="a cordon repels"),
        pytest.param(
            {"tolerations": [CORDON_TOLERATION]}, {"unschedulable": True}, True, id="likewise"
        ),
        pytest.param({"cpu": "8"}, {"cpu": "8"}, True, id="all of the allocatable"),
        pytest.param({"cpu": "8001m"}, {"cpu": "8"}, False, id="and no more"),
        pytest.param({}, {"pods": 0}, False, id="a pod slot"),
        pytest.param({"extended": {"example.com/gpu": "1"}}, {}, False, id="a missing resource"),
        pytest.param({"extended": {"example.com/gpu": "0"}}, {}, True, id="or none of it"),
        pytest.param({"initContainers": [container(cpu="9")]}, {}, False, id="init containers"),
        pytest.param(
            {"containers": [container(resources={"limits": {"cpu": "9"}})]},
            {},
            False,
            id="limits stand in for requests",
        ),
    ],
)
def test_fit(spec, target, fits):
    assert holds(template(**spec), node(**target)) is fits


@pytest.mark.parametrize(
    ("spec", "target", "pod", "desired"),
    [
        pytest.param({}, {}, member(), True, id="all is well"),
        pytest.param({}, {"taints": [TAINT]}, member(), False, id="a new taint"),
        pytest.param({}, {"taints": [TAINT]}, member(terminating=True), True, id="until it goes"),
        pytest.param({}, {"taints": [TAINT]}, Member("a", "active"), False, id="an unseen pod"),
        pytest.param({}, {"name": "b"}, member(terminating=True), False, id="the node is gone"),
        pytest.param({"cpu": "9"}, {}, member(), True, id="the template has outgrown the node"),
        pytest.param({}, {}, member(cpu="9"), True, id="admission grew the pod, and would again"),
        pytest.param(
            {"tolerations": [TOLERATION]},
            {"taints": [TAINT]},
            member(),
            False,
            id="only a new pod would tolerate the taint",
        ),
        pytest.param(
            {"tolerations": [TOLERATION]},
            {"taints": [TAINT]},
            member(phase="Succeeded"),
            True,
            id="but finished work is not repeated",
        ),
    ],
)
def test_a_node_with_a_pod_is_judged_by_that_pod(spec, target, pod, desired):
    only = node(**target)
    assert ("a" in Fleet({only.key: only}).desired("uid", template(**spec), [pod])) is desired


def test_nodes_are_tested_again_only_when_the_template_changes(monkeypatch):
    tested = []
    judge = Fleet.could_hold
    monkeypatch.setattr(Fleet, "could_hold", lambda *args: tested.append(args[1]) or judge(*args))
    fleet = Fleet({name: node(name) for name in "abc"})
    for _ in range(5):
        assert fleet.fitting("uid", template(cpu="1")) == set("abc")
    assert tested == [template(cpu="1")]
    assert fleet.fitting("uid", template(cpu="9")) == set()
