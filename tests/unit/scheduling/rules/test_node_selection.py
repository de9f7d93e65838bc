import pytest

from schedbus.model.ports import host_ports
from schedbus.scheduling.rules.node_selection import (
    AFFINITY,
    CORDONED,
    OTHER_NODE,
    SELECTOR,
    misfit,
)
from tests.support.clusters import listening, on_nodes, requirement, spec, taint, typed
from tests.support.objects import node

NODE = typed(node("n1", labels={"zone": "a", "disk": "ssd"}))
IN_A = requirement("zone", "In", "a")
IN_B = requirement("zone", "In", "b")


def labels(*requirements):
    return {"matchExpressions": list(requirements)}


def field(*parts):
    return {"matchFields": [requirement(*parts)]}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, None),
        ({"node": "n1"}, None),
        ({"node": "n2"}, OTHER_NODE),
        ({"nodeSelector": {"zone": "a", "disk": "ssd"}}, None),
        ({"nodeSelector": {"zone": "a", "disk": "hdd"}}, SELECTOR),
        ({"nodeSelector": {"absent": ""}}, SELECTOR),
        ({"affinity": {"nodeAffinity": {}}}, None),
        ({"nodeSelector": {"zone": "a"}, "affinity": on_nodes(labels(IN_B))}, AFFINITY),
    ],
)
def test_selection(fields, expected):
    assert misfit(spec(**fields), NODE) == expected


@pytest.mark.parametrize(
    ("terms", "matches"),
    [
        pytest.param([labels(IN_B), labels(IN_A)], True, id="any term will do"),
        pytest.param([labels(IN_A, IN_B)], False, id="a term needs all its requirements"),
        pytest.param([], False, id="no terms"),
        pytest.param([{}], False, id="an empty term"),
        pytest.param([labels(requirement("zone", "NotIn", "a b"))], False, id="an illegal value"),
        pytest.param(
            [labels(requirement("zone", "Near")), labels(IN_A)],
            True,
            id="a malformed term spoils only itself",
        ),
        pytest.param([field("metadata.name", "In", "n1")], True, id="by name"),
        pytest.param([field("metadata.name", "NotIn", "n1")], False, id="not by name"),
        pytest.param([field("metadata.name", "In", "n1", "n2")], False, id="two field values"),
        pytest.param([field("metadata.name", "Exists")], False, id="a field cannot just exist"),
        pytest.param([field("spec.other", "NotIn", "n1")], True, id="other fields read as empty"),
        pytest.param(
            [labels(IN_B) | field("metadata.name", "In", "n1")], False, id="fields and labels both"
        ),
    ],
)
def test_node_affinity(terms, matches):
    assert misfit(spec(affinity=on_nodes(*terms)), NODE) == (None if matches else AFFINITY)


@pytest.mark.parametrize(
    ("toleration", "tolerated"),
    [
        ({"key": "gpu", "value": "a100"}, True),
        ({"key": "gpu", "operator": "Equal", "value": "a100", "effect": "NoExecute"}, True),
        ({"key": "gpu", "operator": "Exists"}, True),
        ({"operator": "Exists"}, True),
        ({"key": "gpu"}, False),
        ({"key": "gpu", "value": "h100"}, False),
        ({"key": "tpu", "operator": "Exists"}, False),
        ({"operator": "Exists", "effect": "NoSchedule"}, False),
        ({"key": "gpu", "operator": "Like", "value": "a100"}, False),
    ],
)
def test_toleration(toleration, tolerated):
    taints = [taint("soft", effect="PreferNoSchedule"), taint("gpu", "a100", "NoExecute")]
    reason = misfit(spec(tolerations=[toleration]), typed(node("n1", taints=taints)))
    assert (reason and reason.refusal) == (
        None if tolerated else "untolerated taint gpu=a100:NoExecute"
    )


def test_a_cordon_is_a_taint():
    cordoned = typed(node("n1", unschedulable=True))
    toleration = {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}
    assert misfit(spec(), cordoned) == CORDONED
    assert misfit(spec(tolerations=[toleration]), cordoned) is None


@pytest.mark.parametrize(
    ("fields", "clashes"),
    [
        ({"containers": [listening(80)]}, True),
        ({"containers": [listening(81)]}, False),
        ({"containers": [listening(80, protocol="TCP", hostIP="10.0.0.1")]}, True),
        ({"containers": [listening(80, protocol="UDP")]}, False),
        ({"containers": [listening(80, hostIP="10.0.0.2")]}, False),
        ({"containers": [listening(80, hostPort=0)]}, False),
        ({"containers": [listening(80, hostPort=0)], "hostNetwork": True}, True),
        ({"initContainers": [listening(80)]}, False),
        ({"initContainers": [listening(80) | {"restartPolicy": "Always"}]}, True),
    ],
)
def test_host_ports(fields, clashes):
    one = host_ports(spec(**fields))
    other = host_ports(spec(containers=[listening(80, hostIP="10.0.0.1")]))
    assert any(a.conflicts(b) for a in one for b in other) is clashes
    assert any(b.conflicts(a) for a in one for b in other) is clashes
