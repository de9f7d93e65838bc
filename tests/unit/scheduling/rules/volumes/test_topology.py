import numpy as np
import pytest

from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.rules.volumes.topology import Topology, as_set, rows_in
from tests.support.clusters import HOST, cluster_of, requirement, typed
from tests.support.objects import node
from tests.support.storage import only_in, storage_class, volume
from tests.unit.scheduling.rules.volumes.asking import NODES, ZONE

TOPOLOGY = Topology(CycleState(cluster_of([*NODES, node("d")]).state))


def names(nodes):
    return "".join("abcd"[row] for row in rows_in(nodes))


@pytest.mark.parametrize("rows", [[], [0], [70], [0, 7, 8, 63, 64, 99]])
def test_a_set_keeps_its_rows(rows):
    assert rows_in(as_set(np.isin(np.arange(100), rows))) == rows


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ([[requirement(ZONE, "Exists"), requirement(HOST, "NotIn", "a")]], "bc"),
        ([[requirement(ZONE, "In", "west")], [requirement(ZONE, "DoesNotExist")]], "cd"),
        ([[]], ""),
    ],
)
def test_a_volume_reaches_the_nodes_of_any_term(terms, expected):
    required = {"nodeSelectorTerms": [{"matchExpressions": each} for each in terms]}
    assert (
        names(TOPOLOGY.affinity(typed(volume("v", nodeAffinity={"required": required}))))
        == expected
    )


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ([], "abcd"),
        (only_in(ZONE, "east", "west"), "abc"),
        (only_in(ZONE, "west") + only_in(HOST, "d"), "cd"),
        ([{"matchLabelExpressions": []}], ""),
    ],
)
def test_a_class_allows_the_nodes_of_any_term(terms, expected):
    assert names(TOPOLOGY.allowed(typed(storage_class("x", allowedTopologies=terms)))) == expected


@pytest.mark.parametrize(("keys", "expected"), [([], "abcd"), ([ZONE], "ab"), ([ZONE, HOST], "a")])
def test_a_segment_has_the_nodes_with_the_same_labels(keys, expected):
    assert names(TOPOLOGY.segment(0, keys)) == expected
