"""What is changed in a group that exists, and what is left to others."""

import msgspec
import pytest

from schedbus.model.volcano import PodGroup
from schedbus_reconciler.podgroup.amend import Authorship, edits, may_differ, merge_patch
from tests.support.objects import podgroup

NOTE = {"volcano.sh/note": "x"}


def group(**options):
    return msgspec.convert(podgroup("g", **options), PodGroup)


def spec(**fields):
    return {"spec": fields}


@pytest.mark.parametrize(
    ("actual", "wanted", "if_ours", "if_theirs"),
    [
        pytest.param({}, {}, {}, {}, id="nothing to do"),
        pytest.param(
            {}, {"minMember": 3}, spec(minMember=3), spec(minMember=3), id="minMember is always set"
        ),
        pytest.param({"minMember": None}, {"minMember": 0}, {}, {}, id="a dropped zero is zero"),
        pytest.param(
            {"minResources": {"cpu": "1000m", "memory": 1024}},
            {"minResources": {"cpu": "1", "memory": "1Ki"}},
            {},
            {},
            id="amounts are compared as numbers",
        ),
        pytest.param(
            {"minResources": {"cpu": "1", "a.io/gpu": "1"}},
            {"minResources": {"cpu": "2"}},
            spec(minResources={"cpu": "2", "a.io/gpu": None}),
            spec(minResources={"cpu": "2", "a.io/gpu": None}),
            id="minResources is derived whole",
        ),
        pytest.param(
            {"queue": "a"}, {"queue": "b"}, spec(queue="b"), {}, id="only our own queue is moved"
        ),
        pytest.param({"queue": "a"}, {}, {}, {}, id="a queue is never removed"),
        pytest.param({}, {"queue": "b"}, spec(queue="b"), spec(queue="b"), id="no queue yet"),
        pytest.param(
            {"priorityClassName": "high"},
            {},
            spec(priorityClassName=None),
            {},
            id="only our own field is removed",
        ),
        pytest.param(
            {"annotations": NOTE},
            {},
            {"metadata": {"annotations": {"volcano.sh/note": None}}},
            {},
            id="and only our own annotation",
        ),
        pytest.param(
            {"annotations": {"team": "x"}, "labels": {"team": "x"}, "minTaskMember": {"a": 1}},
            {},
            {},
            {},
            id="what we never derive is not looked at",
        ),
        pytest.param(
            {"networkTopology": {"mode": "soft", "highestTierAllowed": 1}},
            {},
            spec(networkTopology=None),
            {},
            id="a topology goes whole",
        ),
    ],
)
def test_patch(actual, wanted, if_ours, if_theirs):
    actual, wanted = group(**actual), group(**wanted)
    assert merge_patch(edits(actual, wanted, lambda _: True)) == if_ours
    assert merge_patch(edits(actual, wanted, lambda _: False)) == if_theirs
    assert may_differ(actual, wanted) is bool(if_ours)


@pytest.mark.parametrize(
    ("manager", "field", "expected"),
    [
        ("schedbus", "queue", True),
        ("vc-controller-manager", "queue", True),
        ("kubectl-edit", "queue", False),
        ("schedbus", "minMember", False),
    ],
)
def test_a_field_is_ours_if_we_or_volcanos_controller_set_it(manager, field, expected):
    record = [{"manager": manager, "fieldsV1": {"f:spec": {f"f:{field}": {}}}}]
    assert Authorship(record).is_ours(("spec", "queue")) is expected
