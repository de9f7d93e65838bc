import pytest

from schedbus.model.volumes import SELECTED_NODE
from schedbus.scheduling.rules.volumes.constraints import CAPACITY
from schedbus.scheduling.solve.count import FIRST_POD, ORDER
from tests.support.clusters import HOST, apart, resident, term
from tests.support.objects import node
from tests.support.storage import (
    bound,
    claim,
    csi_driver,
    csi_node,
    ephemeral,
    mounting,
    node_driver,
    only_in,
    storage_capacity,
    storage_class,
    volume,
)
from tests.unit.scheduling.rules.volumes.asking import (
    EAST,
    WEST,
    ZONE,
    ask,
    database,
    local,
    taken,
    using,
)

DATA = using(mounting("data"))
DEFAULT = {"storageclass.kubernetes.io/is-default-class": "true"}
TRACKED = csi_driver(storageCapacity=True)


def changed(manifest, part, **fields):
    return manifest | {part: manifest.get(part, {}) | fields}


@pytest.mark.parametrize(
    ("objects", "cause"),
    [
        ([], "does not exist"),
        ([claim("data", of="now")], "is not bound"),
        ([claim("data")], "is not bound, and it has no class"),
        ([claim("data", of="gone")], "is not bound, and there is no class gone"),
        ([claim("data", of="disk", volumeName="later")], "is not bound"),
        ([claim("data", "5Gi", "local"), *local("a", "4Gi")], "no free volume of 5Gi suits it"),
        (taken("data")[1:], "its volume pv-data does not exist"),
        ([changed(taken("data")[1], "status", phase="Lost")], "has lost its volume"),
        (
            [changed(taken("data")[1], "metadata", deletionTimestamp="2025-01-01T00:00:00Z")],
            "is being deleted",
        ),
    ],
)
def test_a_claim_that_no_node_can_meet_is_named_with_its_cause(objects, cause):
    answer = ask(objects, DATA)
    assert (answer.replicas, answer.exact, answer.ignored) == (0, True, [])
    assert answer.excluded == {f"claim data: {cause}": 3}
    assert [each.rule for each in answer.reasons] == ["volumes"]


BY_FIELD = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a"]}]}
NOT_EAST = {"matchExpressions": [{"key": ZONE, "operator": "NotIn", "values": ["east"]}]}


@pytest.mark.parametrize(
    ("options", "nodes"),
    [
        ({}, "abcd"),
        ({"on": WEST}, "c"),
        ({"nodeAffinity": {"required": {"nodeSelectorTerms": [NOT_EAST]}}}, "cd"),
        ({"nodeAffinity": {"required": {"nodeSelectorTerms": [BY_FIELD]}}}, "abcd"),
        ({"labels": {ZONE: "east"}}, "abd"),
        ({"labels": {ZONE: "north__west"}}, "cd"),
        ({"labels": {"failure-domain.beta.kubernetes.io/zone": "west"}}, "cd"),
        ({"labels": {"topology.kubernetes.io/region": "any"}}, "d"),
    ],
)
def test_a_bound_claim_keeps_pods_with_its_volume(options, nodes):
    answer = ask([node("d", cpu="4"), *taken("data", **options)], DATA)
    assert (answer.nodes, answer.exact) == (dict.fromkeys(nodes, 4), True)


@pytest.mark.parametrize(
    ("volumes", "sizes", "expected"),
    [
        pytest.param(local("a", "50Gi", "100Gi", "200Gi"), ["80Gi"], 2, id="one claim each"),
        pytest.param(local("a", *["1Gi"] * 9), ["1Gi"], 4, id="the node fills first"),
        pytest.param(local("a", "1Gi", "2Gi", "2Gi"), ["2Gi", "1Gi"], 1, id="two claims"),
        pytest.param(local("a", "1Gi") + local("b", "1Gi"), ["1Gi"] * 2, 0, id="on one node"),
        pytest.param(
            [volume(f"v{n}", of="local", on=EAST) for n in range(5)], ["1Gi"], 5, id="zonal"
        ),
        pytest.param([volume("v", of="local", volumeMode="Block")], ["1Gi"], 0, id="mode"),
        pytest.param(
            [volume("v", of="local", accessModes=["ReadOnlyMany"])], ["1"], 0, id="access"
        ),
        pytest.param([volume("v", of="local", claimRef={"name": "x"})], ["1"], 0, id="reserved"),
        pytest.param(
            [volume("v", of="local") | {"status": {"phase": "Failed"}}], ["1"], 0, id="phase"
        ),
    ],
)
def test_a_static_volume_serves_one_claim(volumes, sizes, expected):
    claims = [ephemeral(f"v{at}", size, "local") for at, size in enumerate(sizes)]
    answer = ask(volumes, using(*claims))
    assert (answer.replicas, answer.exact) == (expected, True)


def test_volumes_whose_nodes_overlap_are_counted_once_and_not_exactly():
    volumes = [volume("v", of="local", on=EAST), *local("a", "2Gi")]
    answer = ask(volumes, using(ephemeral("v", "1Gi", "local")))
    assert (answer.replicas, answer.inexact) == (2, [ORDER])


def test_workloads_that_are_counted_together_share_the_volumes():
    pods = [using(ephemeral("v", of="local"), name=name) for name in ("one", "two")]
    assert ask(local("a", *["1Gi"] * 3), *pods, together=True).replicas == 1


def test_a_class_provisions_only_in_its_topologies():
    answer = ask([storage_class("x", allowedTopologies=only_in(ZONE, "west"))], database("x"))
    assert (answer.nodes, answer.exact) == ({"c": 4}, True)
    assert answer.excluded == {"claim data-db-<ordinal>: class x does not allow this topology": 2}


def test_a_claim_with_no_class_gets_the_newest_default():
    classes = [
        changed(
            storage_class(zone, annotations=DEFAULT, allowedTopologies=only_in(ZONE, zone)),
            "metadata",
            creationTimestamp=f"{year}-01-01T00:00:00Z",
        )
        for zone, year in (("east", 2024), ("west", 2025))
    ]
    assert ask(classes, database(None)).nodes == {"c": 4}
    assert ask(classes, database("")).replicas == 0


@pytest.mark.parametrize(
    ("labels", "fields", "expected", "doubts"),
    [
        ({ZONE: "east"}, {"capacity": "1Ei"}, 8, []),
        ({ZONE: "east"}, {"capacity": "250Gi"}, 3, [CAPACITY]),
        ({ZONE: "east"}, {"capacity": "79Gi"}, 0, []),
        ({ZONE: "east"}, {"capacity": "1Ti", "maximumVolumeSize": "79Gi"}, 0, []),
        ({ZONE: "east"}, {"capacity": "1Gi", "maximumVolumeSize": "80Gi"}, 0, [CAPACITY]),
        ({}, {"maximumVolumeSize": "80Gi"}, 12, []),
        (None, {"capacity": "1Ti"}, 0, []),
    ],
)
def test_storage_capacity_is_shared_out(labels, fields, expected, doubts):
    objects = [TRACKED, storage_capacity("pool", "disk", labels, **fields)]
    answer = ask(objects, database(size="80Gi"))
    assert (answer.replicas, answer.inexact) == (expected, doubts)


def test_a_new_claim_that_does_not_wait_is_bound_anywhere():
    answer = ask([], database("now"))
    assert answer.replicas == 12
    assert answer.inexact == [
        "the claim data-db-<ordinal> will be bound at once, with no regard to its pod"
    ]


def test_the_first_pod_binds_a_shared_claim_for_all():
    waiting = claim("data", of="local")
    alike = ask([waiting, *local("a", "1Gi"), *local("c", "1Gi")], DATA)
    assert (alike.replicas, alike.exact) == (4, True)
    assert "claim data: its volume will be where the first pod is" in alike.excluded
    unlike = ask([waiting, volume("v", of="local", on=EAST), *local("c", "1Gi")], DATA)
    assert (unlike.replicas, unlike.inexact) == (8, [FIRST_POD])


@pytest.mark.parametrize(
    ("keys", "expected", "exact"), [([], 12, True), ([ZONE], 8, False), (None, 12, False)]
)
def test_a_drivers_topology_says_how_far_a_shared_volume_will_reach(keys, expected, exact):
    drivers = [] if keys is None else [csi_node(n, node_driver(keys=keys)) for n in "abc"]
    answer = ask([claim("data", of="disk"), *drivers], DATA)
    assert (answer.replicas, answer.exact) == (expected, exact)


def test_a_claim_that_is_being_provisioned_holds_to_its_node():
    answer = ask([claim("data", of="disk", annotations={SELECTED_NODE: "b"})], DATA)
    assert answer.nodes == {"b": 4}
    assert answer.excluded == {"claim data: is being provisioned for b": 2}


@pytest.mark.parametrize(("keys", "exact"), [([HOST], True), ([ZONE], False)])
def test_a_volume_that_is_being_made_for_a_full_node_may_open_others(keys, exact):
    objects = [claim("data", of="disk", annotations={SELECTED_NODE: "b"})]
    objects += [resident("big", "b", cpu="4"), csi_node("b", node_driver(keys=keys))]
    answer = ask(objects, DATA)
    assert (answer.replicas, answer.exact) == (0, exact)


@pytest.mark.parametrize(("keys", "exact"), [([HOST], True), ([ZONE], False), ([], False)])
def test_a_volume_may_reach_nodes_that_it_could_not_have_been_made_for(keys, exact):
    narrow = storage_class("x", allowedTopologies=only_in(HOST, "a"))
    drivers = [csi_node(name, node_driver(keys=keys)) for name in "abc"]
    answer = ask([narrow, claim("data", of="x"), *drivers], DATA)
    assert (answer.nodes, answer.exact) == ({"a": 4}, exact)


def left_behind(*places):
    return [obj for at, on in enumerate(places) if on for obj in taken(f"data-db-{at}", on=on)]


@pytest.mark.parametrize(
    ("places", "running", "expected", "exact"),
    [
        pytest.param([WEST, EAST], [], 12, True, id="then new claims"),
        pytest.param([WEST] * 6, [], 4, True, id="stops at the first that has no room"),
        pytest.param([{ZONE: ["gone"]}, EAST], [], 0, True, id="the next one is stuck"),
        pytest.param([{ZONE: ["gone"]}, EAST], [0], 11, True, id="it has its pod"),
        pytest.param([None, WEST], [], 12, True, id="a gap"),
        pytest.param([None] * 4 + [WEST], [], 12, False, id="a gap that may take its room"),
    ],
)
def test_a_statefulset_finds_the_claims_that_a_scale_down_left(places, running, expected, exact):
    pods = [resident(f"db-{at}", "a", cpu="1") for at in running]
    answer = ask([*left_behind(*places), *pods], database())
    assert (answer.replicas, answer.exact) == (expected, exact)


def test_the_claim_that_stops_a_statefulset_is_named():
    spread_out = database(affinity=apart(term(HOST, "db")), labels={"app": "db"})
    answer = ask(left_behind(WEST, WEST), spread_out)
    assert (answer.nodes, answer.exact) == ({"c": 1}, True)
    assert answer.excluded == {"claim data-db-1: its volume pv-data-db-1 is for other nodes": 2}


def test_a_statefulset_takes_the_volumes_reserved_for_it_and_then_the_free_ones():
    reserved = volume("r", of="local", on={HOST: ["c"]})
    bound(claim("data-db-0"), reserved)
    answer = ask([reserved, *local("a", "1Gi", "1Gi")], database("local"))
    assert (answer.nodes, answer.exact) == ({"a": 2, "c": 1}, True)


def test_claims_volumes_and_classes_come_with_the_manifest():
    files = [storage_class("x", allowedTopologies=only_in(ZONE, "west")), claim("data", of="x")]
    assert ask([], DATA, *files).nodes == {"c": 4}
    assert ask(taken("data", on=EAST), DATA, *files).nodes == {"a": 4, "b": 4}
    pair = [volume("v", on=WEST), claim("data", of="", volumeName="v")]
    answer = ask([], DATA, *pair)
    assert (answer.nodes, answer.exact) == ({"c": 4}, True)
