import pytest

from tests.support.clusters import HOST
from tests.support.storage import (
    claim,
    csi_driver,
    ephemeral,
    mounting,
    only_in,
    storage_capacity,
    storage_class,
    volume,
)
from tests.unit.scheduling.rules.volumes.asking import EAST, WEST, ZONE, ask, using

FAST = {"matchLabels": {"speed": "fast"}}
GOLD = {"volumeAttributesClassName": "gold"}


@pytest.mark.parametrize(
    ("has", "wants", "suits"),
    [
        ({"labels": {"speed": "fast"}}, {"selector": FAST}, True),
        ({"labels": {"speed": "slow"}}, {"selector": FAST}, False),
        (GOLD, GOLD, True),
        (GOLD, {}, False),
        ({"volumeMode": "Filesystem"}, {}, True),
        ({}, {"volumeMode": "Block"}, False),
        ({"accessModes": ["ReadWriteOnce", "ReadOnlyMany"]}, {}, True),
        ({}, {"accessModes": ["ReadWriteOnce", "ReadOnlyMany"]}, False),
        ({"storageClassName": "disk"}, {}, False),
    ],
)
def test_which_free_volume_suits_a_claim(has, wants, suits):
    answer = ask([volume("v", of="local", **has)], using(ephemeral("v", of="local", **wants)))
    assert (answer.replicas, answer.exact) == (suits, True)


@pytest.mark.parametrize(("uid", "nodes"), [("", "c"), ("of-an-earlier-claim", "ab")])
def test_a_volume_that_is_reserved_for_a_claim_is_its_only_choice(uid, nodes):
    reference = {"namespace": "default", "name": "data", "uid": uid}
    volumes = [
        volume("v", of="local", on=EAST),
        volume("r", of="local", on=WEST, claimRef=reference),
    ]
    answer = ask([claim("data", of="local"), *volumes], using(mounting("data")))
    assert answer.nodes == dict.fromkeys(nodes, 4)


def test_free_volumes_come_on_top_of_what_can_be_provisioned():
    objects = [storage_class("x", allowedTopologies=only_in(ZONE, "west"))]
    objects += [volume("v", of="x", on={HOST: ["a"]})]
    answer = ask(objects, using(ephemeral("v", of="x")))
    assert (answer.nodes, answer.exact) == ({"a": 1, "c": 4}, True)


@pytest.mark.parametrize(
    ("tracked", "of", "expected"), [(True, "disk", 4), (True, "x", 0), (False, "x", 12)]
)
def test_capacity_counts_only_for_its_class_and_if_the_driver_tracks_it(tracked, of, expected):
    capacity = storage_capacity("pool", of, {ZONE: "west"}, capacity="1Ti")
    answer = ask([csi_driver(storageCapacity=tracked), capacity], using(ephemeral("v", of="disk")))
    assert (answer.replicas, answer.exact) == (expected, True)
