import pytest

from schedbus.model.volumes import IN_TREE_DRIVERS
from tests.support.clusters import resident
from tests.support.storage import (
    DRIVER,
    attachment,
    claim,
    csi_driver,
    csi_node,
    ephemeral,
    mounting,
    node_driver,
    storage_class,
    volume,
)
from tests.unit.scheduling.rules.volumes.asking import ask, ask_without, taken, using

EBS = IN_TREE_DRIVERS["kubernetes.io/aws-ebs"]
OWN, SECOND, SHARED = ephemeral("own", of="disk"), ephemeral("second", of="disk"), mounting("data")


def user(name, *claims, **options):
    return resident(name, "a", volumes=list(map(mounting, claims)), **options)


@pytest.mark.parametrize(
    ("objects", "volumes", "expected"),
    [
        pytest.param([], [OWN], 3, id="one for each pod"),
        pytest.param([], [OWN, SECOND], 1, id="two for each pod"),
        pytest.param([], [SHARED], 4, id="one for all pods"),
        pytest.param([], [OWN, SHARED], 2, id="both"),
        pytest.param([user("x", "data")], [OWN, SHARED], 2, id="the shared one is there"),
        pytest.param([user("x", "old"), user("y", "old")], [OWN], 2, id="two pods, one volume"),
        pytest.param([user("x", "old", phase="Succeeded")], [OWN], 3, id="a finished pod"),
        pytest.param([user("x", "new"), claim("new", of="disk")], [OWN], 2, id="an unbound claim"),
        pytest.param([user("x", "nfs"), *taken("nfs", driver="other")], [OWN], 3, id="driver"),
        pytest.param([attachment("pv-old", "a")], [OWN], 2, id="an attachment with no pod"),
        pytest.param([attachment("pv-old", "a"), user("x", "old")], [OWN], 2, id="and with one"),
        pytest.param([attachment("pv-old", "b")], [OWN], 3, id="another node's"),
        pytest.param(
            [attachment(f"pv-{each}", "a") for each in ("data", "old", "older")],
            [SHARED],
            0,
            id="a volume that is only attached counts twice",
        ),
    ],
)
def test_a_node_attaches_three_volumes(objects, volumes, expected):
    stored = [*taken("data"), *taken("old"), *taken("older"), csi_node("a", node_driver(limit=3))]
    answer = ask([*stored, *objects], using(*volumes))
    assert (answer.nodes.get("a", 0), answer.nodes["b"], answer.exact) == (expected, 4, True)


def test_the_driver_is_named():
    drivers = [csi_node(name, node_driver(limit=limit)) for name, limit in (("a", 0), ("b", 1))]
    answer = ask(drivers, using(OWN))
    assert answer.excluded == {f"too many volumes of {DRIVER}": 1}
    assert answer.node_limits["b"] == f"volumes of {DRIVER}"


def test_in_tree_disks_count_for_their_csi_driver():
    disk = {"awsElasticBlockStore": {"volumeID": "aws://east/vol-1"}}
    objects = [
        csi_node("a", node_driver(EBS, 3)),
        storage_class("old", "kubernetes.io/aws-ebs"),
        resident("inline", "a", volumes=[{"name": "v", **disk}]),
        user("claiming", "data"),
        *taken("data", driver=None, awsElasticBlockStore={"volumeID": "vol-2"}),
    ]
    assert ask(objects, using(ephemeral("own", of="old"))).nodes["a"] == 1


def test_removing_a_pod_frees_its_volumes_but_not_an_attachment():
    objects = [csi_node("a", node_driver(limit=3)), *taken("data"), *taken("old")]
    objects += [user("x", "data", "old"), attachment("pv-old", "a")]
    forked, original = ask_without("default/x", objects, using(OWN))
    assert (forked.nodes["a"], original.nodes["a"]) == (2, 1)


def test_workloads_that_are_counted_together_share_the_limit():
    drivers = [csi_node(name, node_driver(limit=2)) for name in "abc"]
    assert ask(drivers, using(OWN), using(OWN, name="other"), together=True).replicas == 3


def test_a_claim_that_may_get_another_drivers_volume_is_not_exact():
    objects = [csi_node("a", node_driver(limit=1)), volume("v", of="disk", driver="other")]
    assert ask(objects, using(OWN)).inexact == [
        f"the pods differ in how many volumes {DRIVER} attaches"
    ]


@pytest.mark.parametrize(("prevents", "expected", "warnings"), [(False, 12, 1), (True, 4, 0)])
def test_nodes_that_lack_the_driver(prevents, expected, warnings):
    objects = [csi_node("a", node_driver()), csi_driver(preventPodSchedulingIfMissing=prevents)]
    answer = ask(objects, using(OWN))
    assert (answer.replicas, len(answer.warnings)) == (expected, warnings)
