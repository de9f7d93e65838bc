import pytest

from schedbus import read_workload
from schedbus_cli.explain import explain
from tests.support.clusters import resident
from tests.support.storage import ephemeral, mounting
from tests.unit.scheduling.rules.volumes.asking import ask, ask_without, database, taken, using

DATA = mounting("data")
EXCLUSIVE = ["ReadWriteOncePod"]


def ebs(name="one", **fields):
    return {"awsElasticBlockStore": {"volumeID": name, **fields}}


def gce(name="one", **fields):
    return {"gcePersistentDisk": {"pdName": name, **fields}}


def iscsi(name="one", **fields):
    return {"iscsi": {"iqn": name, **fields}}


def rbd(*monitors, **fields):
    return {"rbd": {"image": "one", "monitors": list(monitors), **fields}}


@pytest.mark.parametrize(
    ("theirs", "ours", "beside", "alone"),
    [
        (ebs(), ebs(), 0, 1),
        (ebs("two"), ebs(), 1, 1),
        (ebs(readOnly=True), ebs(readOnly=True), 0, 1),
        (gce(), ebs(), 1, 1),
        (gce(), gce(readOnly=True), 0, 4),
        (gce(readOnly=True), gce(readOnly=True), 4, 4),
        (iscsi(readOnly=True), iscsi(), 0, 1),
        (iscsi(readOnly=True), iscsi(readOnly=True), 4, 4),
        (rbd("m", "n", pool="rbd"), rbd("n"), 0, 1),
        (rbd("m"), rbd("n"), 1, 1),
        (rbd("n", pool="other"), rbd("n"), 1, 1),
    ],
)
def test_pods_of_one_node_cannot_share_an_inline_disk(theirs, ours, beside, alone):
    answer = ask([resident("x", "a", volumes=[theirs])], using({"name": "v", **ours}))
    assert (answer.nodes.get("a", 0), answer.nodes["b"], answer.exact) == (beside, alone, True)


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, 0), ({"deleted": True}, 0), ({"phase": "Failed"}, 1), ({"namespace": "other"}, 1)],
)
def test_read_write_once_pod_admits_one_pod_in_all(options, expected):
    objects = [*taken("data", EXCLUSIVE), resident("x", "a", volumes=[DATA], **options)]
    answer = ask(objects, using(DATA))
    assert (answer.replicas, answer.exact) == (expected, True)


def test_removing_a_pod_frees_its_exclusive_claim():
    objects = [*taken("data", EXCLUSIVE), resident("x", "a", volumes=[DATA])]
    forked, original = ask_without("default/x", objects, using(DATA))
    assert (forked.replicas, original.replicas) == (1, 0)
    assert original.excluded == {"claim data: is ReadWriteOncePod, and has its pod": 3}


def test_an_exclusive_claim_serves_one_workload_of_a_set():
    both = using(DATA), using(DATA, name="other")
    assert ask(taken("data", EXCLUSIVE), *both, together=True).replicas == 0


def test_exclusive_claims_of_their_own_do_not_limit_pods():
    assert ask([], using(ephemeral("v", of="disk", accessModes=EXCLUSIVE))).replicas == 12


def test_a_statefulset_stops_at_an_exclusive_claim_that_another_pod_has():
    borrower = resident("backup", "a", volumes=[mounting("data-db-2")])
    assert ask([*taken("data-db-2", EXCLUSIVE), borrower], database()).replicas == 2


@pytest.mark.parametrize(
    ("mode", "selector", "warns"),
    [
        ("ReadWriteOnce", {}, True),
        ("ReadWriteOnce", {"kubernetes.io/hostname": "a"}, False),
        ("ReadWriteMany", {}, False),
    ],
)
def test_read_write_once_on_several_nodes_is_a_warning(mode, selector, warns):
    workload = using(DATA, nodeSelector=selector)
    answer = ask(taken("data", [mode]), workload)
    words = explain(read_workload(workload), answer)
    assert (answer.exact, "Warning: the claim data is ReadWriteOnce" in words) == (True, warns)
