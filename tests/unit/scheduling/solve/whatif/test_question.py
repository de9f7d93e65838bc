import pytest

from schedbus.model.errors import InputError
from schedbus.model.whatif import WhatIfQuery
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.solve.whatif import certainty, evictions, packing, stranding
from schedbus.scheduling.solve.whatif.question import whatif
from schedbus_sandbox import devices, storage
from tests.support.clusters import (
    HOST,
    aligned,
    apart,
    disruption_budget,
    listening,
    near,
    priority_class,
    resident,
    spread,
    term,
)
from tests.support.objects import node, pod, podgroup, resourcequota
from tests.support.queues import queued_cluster, volcano_queue
from tests.support.storage import ephemeral

GROUP = "scheduling.k8s.io/group-name"
NODES = [node("a", cpu="4", labels={"zone": "x"}), node("b", cpu="4", labels={"zone": "x"})]


def owner(name, kind="ReplicaSet"):
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name, "uid": name}}


def replicas(app, count=1, on="a", kind="ReplicaSet", **options):
    options |= {"labels": {"app": app}, "owner": owner(app, kind)}
    return [resident(f"{app}-{on}{number}", on, **options) for number in range(count)]


def ask(manifests, drain=("a",), **query):
    return whatif(WhatIfQuery(drain=drain, **query), queued_cluster(manifests), Budget())


def causes(answer):
    return [each.cause.code for each in answer.stranded]


def test_which_pods_move():
    staying = [
        *replicas("agent", kind="DaemonSet"),
        *replicas("static", kind="Node"),
        *replicas("done", phase="Succeeded"),
        *replicas("going", deleted=True),
    ]
    answer = ask([*NODES, *staying, *replicas("web", 2), resident("bare", "a")])
    assert (answer.displaced, answer.placed, answer.exact, answer.is_clear) == (2, 2, True, True)
    assert [(each.name, each.node) for each in answer.lost] == [("bare", "a")]


def test_the_state_is_left_as_it_was():
    cluster, query = queued_cluster([*NODES, *replicas("web", 4, cpu="1")]), {"add": {"b": 2}}
    before = dict(cluster.state.totals), cluster.state.index.names
    first, second = (whatif(WhatIfQuery(drain=("a",), **query), cluster, Budget()) for _ in "12")
    assert (first, before) == (second, (cluster.state.totals, cluster.state.index.names))


@pytest.mark.parametrize(
    ("pods", "expected"),
    [
        pytest.param(replicas("web", affinity=apart(term("zone"))), [], id="not by its old self"),
        pytest.param(
            replicas("web", cpu="3") + replicas("db", on="b", cpu="2"), ["resources"], id="room"
        ),
        pytest.param(replicas("web", nodeSelector={HOST: "a"}), ["nodes"], id="a selector"),
        pytest.param(
            [e for on in "ab" for e in replicas("web", on=on, containers=[listening(80)])],
            ["pod-rules"],
            id="a port",
        ),
        pytest.param(
            [
                e
                for on in "ab"
                for e in replicas("web", on=on, topologySpreadConstraints=[spread(HOST)])
            ],
            ["pod-rules"],
            id="a cordoned node still counts for a spread",
        ),
        pytest.param(
            [*replicas("web", 2, cpu="1"), resourcequota("q", {"cpu": "2"}, used={"cpu": "2"})],
            [],
            id="a full quota gets its pods back",
        ),
        pytest.param(
            [*replicas("web", 2, cpu="1"), resourcequota("q", {"cpu": "1"}, used={"cpu": "2"})],
            ["quota"],
            id="an overdrawn one does not",
        ),
    ],
)
def test_what_strands_a_pod(pods, expected):
    answer = ask([*NODES, *pods])
    assert (causes(answer), answer.exact) == (expected, True)


@pytest.mark.parametrize(
    ("reach", "expected"), [({HOST: ["a"]}, ["volumes"]), ({"zone": ["x"]}, [])]
)
def test_a_volume_ties_its_pod_even_if_only_one_may_have_it(reach, expected):
    once = {"accessModes": ["ReadWriteOncePod"]}
    disk = storage.bound(storage.claim("data", **once), storage.volume("disk", on=reach, **once))
    assert (
        causes(ask([*NODES, *disk, *replicas("db", volumes=[storage.mounting("data")])]))
        == expected
    )


def test_an_ephemeral_volume_is_made_anew():
    local = [storage.storage_class("local", "kubernetes.io/no-provisioner")]
    local.append(
        storage.volume("spare", of="local", on={HOST: ["b"]}) | {"status": {"phase": "Available"}}
    )
    answer = ask([*NODES, *local, *replicas("db", 2, volumes=[ephemeral("tmp", of="local")])])
    assert (answer.placed, causes(answer)) == (1, ["volumes"])


def test_devices_are_claimed_anew_and_a_copy_has_its_own():
    template = devices.claim_template("gpu", devices.claim_spec(devices.demand(1)))
    slices = [devices.resource_slice(name, [devices.device("gpu-0")]) for name in "ab"]
    pods = [e for app in "xy" for e in replicas(app, resourceClaims=devices.uses(template))]
    cluster = [*NODES, devices.device_class(), template, *slices, *pods]
    assert causes(ask(cluster)) == ["devices"]
    assert causes(ask(cluster, add={"a": 1})) == []


def test_a_copy_has_daemons_and_empty_numa_zones_and_no_cordon():
    big = node("big", cpu="16", unschedulable=True)
    waiting = [
        pod(f"w{n}", cpu="5", memory="1Gi", guaranteed=True, owner=owner("w")) for n in range(5)
    ]
    daemon = replicas("agent", on="big", kind="DaemonSet", cpu="7")
    for more, pods in (([], 3), ([aligned("big", 0, 0)], 2), (daemon, 1)):
        answer = ask([big, *waiting, *more], drain=(), add={"big": 1})
        assert [(e.name, e.pods, e.waiting) for e in answer.unblocked] == [("w", pods, 5 - pods)]
        assert answer.exact


def test_work_that_could_run_anyway_or_is_gated_is_not_unblocked():
    waiting = [pod("fits", cpu="1"), pod("gated", cpu="5", schedulingGates=[{"name": "x"}])]
    assert ask([node("a"), *waiting], drain=(), add={"a": 1}).unblocked == []


@pytest.mark.parametrize(
    ("allowed", "room", "blocks"),
    [(0, "4", True), (1, "3", False), (1, "2", False), (1, "1", True), (2, "1", False)],
)
def test_a_budget_blocks_if_it_cannot_recover(allowed, room, blocks):
    nodes = [node("a"), node("b", cpu=room)]
    answer = ask([*nodes, *replicas("web", 3, cpu="1"), disruption_budget("web", allowed, "web")])
    assert ([each.name for each in answer.blocked_by], answer.exact) == (["web"] * blocks, True)


def test_two_budgets_on_one_pod_block_and_none_on_a_pod_that_has_not_started():
    budgets = [disruption_budget(name, 5, "web") for name in "xy"]
    assert len(ask([*NODES, *budgets, *replicas("web")]).blocked_by) == 2
    assert ask([*NODES, *budgets, *replicas("web", phase="Pending")]).blocked_by == []


@pytest.mark.parametrize(("cpu", "placed"), [("1", 2), ("1500m", 0)])
def test_a_gang_breaks_and_comes_back_whole_or_not_at_all(cpu, placed):
    member = {"cpu": cpu, "annotations": {GROUP: "g"}, "schedulerName": "volcano"}
    group = podgroup("g", minMember=3) | {"status": {"phase": "Running"}}
    pods = replicas("job", 2, **member) + replicas("job", on="b", **member)
    answer = ask([*NODES, volcano_queue("default"), group, *pods])
    [gang] = answer.broken_gangs
    assert (gang.name, gang.left, gang.recovers, answer.placed) == ("g", 1, bool(placed), placed)
    assert causes(answer) == ["resources"] * (2 - placed)


@pytest.mark.parametrize(
    ("pods", "doubt"),
    [
        (replicas("web", cpu="3") + replicas("db", cpu="2"), certainty.COMPETE),
        (replicas("web", affinity=apart(term("zone", "db"))) + replicas("db"), certainty.ENTANGLED),
        (replicas("web", 2, affinity=near(term("zone"))), stranding.OLD_PODS),
        (replicas("web", tolerations=[{"operator": "Exists"}]), evictions.COMES_BACK),
        (
            [
                priority_class("p", 9),
                *replicas("web", cpu="3", priority=9),
                *replicas("db", on="b", cpu="2"),
            ],
            stranding.PREEMPTS,
        ),
    ],
)
def test_where_order_matters_it_is_not_exact(pods, doubt):
    assert doubt in ask([*NODES, *pods]).inexact


def test_unlike_pods_with_plenty_of_room_are_exact():
    nodes = [node(f"n{n}", cpu="8", labels={"zone": "xy"[n % 2]}) for n in range(12)]
    pods = [e for n in range(20) for e in replicas(f"app{n}", 2, cpu=f"{100 + n}m")]
    shy = replicas("web", 2, cpu="1", affinity=apart(term(HOST)))
    answer = ask([node("a", cpu="64"), *nodes, *pods, *shy])
    assert (answer.placed, answer.inexact) == (42, [])


def test_more_unlike_pods_than_one_placement_takes_still_share_the_room():
    count = packing.SETS_AT_ONCE + 44
    pods = [e for n in range(count) for e in replicas(f"app{n}", cpu="1")]
    answer = ask([node("a", cpu="999"), node("b", cpu="290", pods=999), *pods])
    assert (answer.placed, causes(answer), answer.exact) == (290, ["resources"] * 10, False)


@pytest.mark.parametrize(
    ("query", "complaint"),
    [
        ({"drain": ()}, "name nodes"),
        ({"drain": ("c",)}, "no node is named 'c'"),
        ({"add": {"c": 1}}, "no node is named 'c'"),
        ({"add": {"a": -1}}, "between 0 and 5000"),
        ({"drain_selector": "zone=y"}, "no node has the labels"),
    ],
)
def test_a_wrong_question_is_refused(query, complaint):
    with pytest.raises(InputError, match=complaint):
        ask(NODES, **query)
