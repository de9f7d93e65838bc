import random

import numpy as np
import pytest

from schedbus.scheduling.rules.numa.freshness import usable_zones
from schedbus.scheduling.rules.numa.rule import OLD_ZONES
from schedbus.scheduling.rules.numa.table import ZoneTable
from schedbus.scheduling.rules.numa.zones import ZoneRequest, Zones, numa_zones, policy_and_scope
from tests.support.clusters import GPU, aligned, ask, component, resident, typed
from tests.support.objects import container, node, nrt, zone

NODE = node("n1", cpu="64", memory="128Gi", extended={GPU: "4", "ephemeral-storage": "1Ti"})


def pinned(cpu, **fields):
    return {"cpu": str(cpu), "memory": "1Gi", "guaranteed": True, **fields}


def parts(*cpus, **fields):
    return [container(**pinned(cpu, **fields)) for cpu in cpus]


@pytest.mark.parametrize(
    ("legacy", "policy", "scope", "expected"),
    [
        ([], None, None, ("none", "container")),
        (["SingleNUMANodePodLevel"], None, None, ("single-numa-node", "pod")),
        (["BestEffortContainerLevel"], None, None, ("best-effort", "container")),
        (["Restricted", "RestrictedPodLevel"], None, None, ("none", "container")),
        (["RestrictedPodLevel"], "none", None, ("none", "pod")),
        (["RestrictedPodLevel"], "strict", "node", ("restricted", "pod")),
        ([], "single-numa-node", "pod", ("single-numa-node", "pod")),
    ],
)
def test_policy_and_scope(legacy, policy, scope, expected):
    report = nrt("n1", policy=policy, scope=scope) | {"topologyPolicies": legacy}
    assert policy_and_scope(typed(report)) == expected


def test_only_numa_zones_below_64_count_and_in_the_order_of_their_ids():
    zones = [zone(index, {}) for index in (10, 64, 2, 63, 65, "x")]
    report = nrt("n1", [*zones, zone(0, {}) | {"type": "Socket"}])
    assert [each.name for each in numa_zones(typed(report))] == ["node-2", "node-10", "node-63"]


SIDECAR = parts(3, restartPolicy="Always")


@pytest.mark.parametrize(
    ("free", "fields", "in_pod_scope", "in_container_scope"),
    [
        pytest.param((5, 4), pinned(3), 2, 2, id="each zone's remainder is lost"),
        pytest.param((4, 4), {"containers": parts(3, 3)}, 0, 1, id="containers may part"),
        pytest.param((4, 2), {"containers": parts(2, 4)}, 0, 0, id="no backtracking"),
        pytest.param((4, 2), {"containers": parts(4, 2)}, 0, 1, id="the other order fits"),
        pytest.param((4, 4), pinned(3, initContainers=SIDECAR), 0, 1, id="a sidecar is kept"),
        pytest.param((4, 4), pinned(1, initContainers=parts(3)), 2, 6, id="init gives back"),
        pytest.param((4, 4), pinned(1, initContainers=parts(5)), 0, 0, id="init must fit"),
        pytest.param((4, 4), pinned(2, overhead={"cpu": "1"}), 2, 4, id="overhead"),
        pytest.param((0, 0), {"cpu": "16"}, 4, 4, id="burstable cpu need only be listed"),
        pytest.param((), {"cpu": "16"}, 0, 0, id="but it must be listed"),
        pytest.param((), {}, 110, 110, id="best effort always passes"),
        pytest.param(
            (8, 8),
            pinned(1, extended={GPU: "1", "ephemeral-storage": "1Gi"}),
            4,
            4,
            id="what no zone lists belongs to the node",
        ),
    ],
)
def test_alignment(free, fields, in_pod_scope, in_container_scope):
    for scope, expected in (("pod", in_pod_scope), ("container", in_container_scope)):
        answer = ask([NODE, aligned("n1", *free, scope=scope)], component(**fields))
        assert (answer.replicas, answer.exact) == (expected, True), scope


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        pytest.param({"extended": {GPU: "2"}}, 1, id="aligned in any class"),
        pytest.param(pinned(4, extended={GPU: "1"}), 1, id="from the same zone as the cpus"),
    ],
)
def test_devices(fields, expected):
    cpus = {"cpu": "4", "memory": "16Gi"}
    zones = [zone(0, cpus), zone(1, cpus | {GPU: "3"}), zone(2, cpus | {GPU: "1"}, {"cpu": "0"})]
    answer = ask([NODE, aligned("n1", zones=zones)], component(**fields))
    assert (answer.replicas, answer.node_limits) == (expected, {"n1": "NUMA alignment"})


@pytest.mark.parametrize("policy", [None, "none", "best-effort", "restricted"])
def test_other_policies_do_not_limit(policy):
    answer = ask([NODE, aligned("n1", 0, policy=policy, saw=["gone"])], component(**pinned(16)))
    assert (answer.replicas, answer.exact) == (4, True)


OLD = resident("old", "n1", created=1, **pinned(6))
NEW = resident("new", "n1", created=2, **pinned(3))


@pytest.mark.parametrize(
    ("pods", "report", "free", "current"),
    [
        pytest.param([OLD], {"saw": ["old"]}, [6, 4], True, id="a match"),
        pytest.param([OLD, NEW], {"saw": ["old"]}, [3, 1], False, id="a late pod leaves each zone"),
        pytest.param(
            [OLD, resident("new", "n1", phase="Pending", **pinned(5))],
            {"saw": ["old"]},
            [1, 0],
            False,
            id="a match cannot speak for a pod that is still starting",
        ),
        pytest.param(
            [OLD, resident("new", "n1", created=2, **pinned(1, initContainers=SIDECAR))],
            {"saw": ["old"]},
            [2, 0],
            False,
            id="sidecars are reserved too",
        ),
        pytest.param(
            [OLD, resident("new", "n1", created=2, cpu="3")],
            {"saw": ["old"]},
            [6, 4],
            False,
            id="a burstable pod pins no cpu",
        ),
        pytest.param(
            [], {"saw": ["old"]}, [6, 4], False, id="what a deleted pod held is not freed"
        ),
        pytest.param(
            [OLD, NEW],
            {"fingerprint": None},
            [3, 1],
            False,
            id="without a fingerprint, what exceeds the zones' usage",
        ),
        pytest.param([OLD], {"fingerprint": "junk"}, [6, 4], False, id="malformed"),
    ],
)
def test_what_the_nrt_cannot_have_seen_is_subtracted(pods, report, free, current):
    zones = usable_zones(typed(aligned("n1", 6, 4, **report)), list(map(typed, pods)), "shared")
    assert [each["cpu"] // 1000 for each in zones.available] == free
    assert zones.current is current


@pytest.mark.parametrize(
    ("fields", "expected", "doubts"),
    [
        pytest.param(pinned(2), 1, [OLD_ZONES], id="a pod that draws on them"),
        pytest.param({"cpu": "16"}, 3, [], id="a pod that does not"),
        pytest.param(pinned(2, nodeSelector={"a": "b"}), 0, [], id="a node that is out anyway"),
    ],
)
def test_outdated_zones_make_inexact_only_what_rests_on_them(fields, expected, doubts):
    answer = ask([NODE, OLD, NEW, aligned("n1", 6, 4, saw=["old"])], component(**fields))
    assert (answer.replicas, answer.inexact, answer.exact) == (expected, doubts, not doubts)


@pytest.mark.parametrize(("mode", "exact"), [("shared", False), ("dedicated", True)])
def test_a_finished_pod_keeps_shared_mode_from_matching(mode, exact):
    cluster = [NODE, resident("job", "n1", phase="Succeeded"), aligned("n1", 8, saw=["job"])]
    answer = ask(cluster, component(**pinned(4)), informer_mode=mode)
    assert (answer.replicas, answer.exact) == (2, exact)


def random_amounts(rng, most):
    names = rng.sample(["cpu", "memory", GPU], rng.choice([1, 2, 3, 3]))
    return {name: rng.randint(0, most) for name in names}


def random_zones(rng):
    return Zones("pod", tuple(random_amounts(rng, 12) for _ in range(rng.randint(0, 4))))


def test_admitting_in_strides_equals_admitting_one_by_one():
    rng = random.Random(1)
    for _ in range(500):
        claims = [ZoneRequest(random_amounts(rng, 3), rng.random() < 0.7) for _ in range(3)]
        start = zones = random_zones(rng)
        total = 0
        for _ in range(12):
            admitted, zones = zones.admit(claims, 1)
            total += admitted
        assert start.admit(claims, 12) == (total, zones)


def test_all_nodes_at_once_equals_each_node_alone():
    rng = random.Random(2)
    table = ZoneTable()
    table.rearrange([-1] * 30)
    for row in [*range(30), *range(30)]:
        table.set(str(row), row, random_zones(rng))
    for _ in range(100):
        claims = [ZoneRequest(random_amounts(rng, 3)), ZoneRequest(random_amounts(rng, 0))]
        alone = [table.by_name[str(row)].admit(claims, 99)[0] for row in range(30)]
        assert table.rooms(claims, np.arange(len(alone))).clip(max=99).tolist() == alone
