"""When values are written or withdrawn, and what is sent."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from schedbus.model.koordinator import (
    BATCH_CPU,
    BATCH_MEMORY,
    WRITTEN_ANNOTATION,
    NodeMetricStatus,
    NodeUsage,
)
from schedbus_reconciler.batchresource.annotations import ORIGIN, THIRD_PARTY
from schedbus_reconciler.batchresource.config import Strategy
from schedbus_reconciler.batchresource.plan import (
    Plan,
    Withdraw,
    differs,
    plan_offer,
    seconds_fresh,
)
from schedbus_reconciler.batchresource.targets import STATUS, ZONES
from schedbus_reconciler.batchresource.values import Cell
from tests.batchresource.example import batch, node, nrt, offered, struct
from tests.support import objects

NOW = datetime(2026, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [(5600, 5040, False), (5600, 5039, True), (None, 0, True), (0, 1, True), (0, 0, False)],
)
def test_differs(old, new, expected):
    assert differs(old, new, 0.1) is expected


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        pytest.param(NodeMetricStatus(NOW - timedelta(minutes=14), NodeUsage()), 60, id="fresh"),
        pytest.param(NodeMetricStatus(NOW - timedelta(minutes=16), NodeUsage()), -60, id="old"),
        pytest.param(NodeMetricStatus(None, NodeUsage()), 0, id="no time"),
        pytest.param(NodeMetricStatus(NOW, None), 0, id="a time but no usage"),
    ],
)
def test_seconds_fresh(status, expected):
    assert seconds_fresh(status, Strategy(), NOW) == expected


def pair(cpu, memory):
    return {Cell(name, "allocatable"): amount for name, amount in batch(cpu, memory).items()}


@pytest.mark.parametrize(
    ("wanted", "age", "together", "expected"),
    [
        pytest.param(pair(100, 100), None, False, Plan(pair(100, 100)), id="no context is due"),
        pytest.param(pair(100, 100), 999, False, Plan(), id="exact values need no write"),
        pytest.param(pair(101, 100), 100, False, Plan(None, 200), id="drift waits until due"),
        pytest.param(pair(101, 100), 300, False, Plan(pair(101, 100)), id="and is then exact"),
        pytest.param(pair(200, 100), 100, False, Plan(pair(200, 100)), id="a leap goes at once"),
        pytest.param(pair(200, 101), 100, True, Plan(pair(200, 101)), id="with a node's drift"),
        pytest.param(pair(200, 101), 100, False, Plan(pair(200, 100), 300), id="but not a zone's"),
    ],
)
def test_plan_offer(wanted, age, together, expected):
    assert plan_offer(pair(100, 100), wanted, Strategy(), age=age, together=together) == expected


def sent(target, manifest, goal, age=None):
    """The patch for that goal, or None."""
    obj = struct(manifest)
    plan = target.plan(obj, goal, age)
    return None if plan.values is None else target.patch(obj, manifest, plan.values)


def node_patch(values, origin):
    text = json.dumps(origin, separators=(",", ":"), sort_keys=True)
    status = {"capacity": values, "allocatable": values} if values else {}
    return {"metadata": {"annotations": {ORIGIN: text}}, "status": status}


def lent_to_yarn(cpu, memory):
    allocations = [
        {"name": "yarn", "priority": "koord-batch", "resources": batch(cpu, memory)},
        {"name": "other", "priority": "koord-mid", "resources": batch("1", "1")},
    ]
    return {THIRD_PARTY: json.dumps({"allocations": allocations})}


def test_a_node_with_no_annotations_gets_its_origin():
    values = batch("5600", "11Gi")
    assert sent(STATUS, node(), offered()) == node_patch(values, {"resources": values})


def test_third_parties_are_subtracted_and_the_origins_other_keys_kept():
    origin = json.dumps({"resources": {"mid-cpu": "1"}, "note": "x"})
    manifest = node(annotations=lent_to_yarn("600", "12Gi") | {ORIGIN: origin})
    assert sent(STATUS, manifest, offered()) == node_patch(
        batch("5000", "0"), {"resources": {"mid-cpu": "1", **batch("5600", "11Gi")}, "note": "x"}
    )


def test_the_origin_moves_even_when_third_parties_take_everything():
    origin = json.dumps({"resources": batch("100", "1Gi")})
    manifest = node(
        extended=batch("0", "0"), annotations=lent_to_yarn("9000", "99Gi") | {ORIGIN: origin}
    )
    assert sent(STATUS, manifest, offered(), age=1) == node_patch(
        None, {"resources": batch("5600", "11Gi")}
    )


@pytest.mark.parametrize(
    ("goal", "written", "removed"),
    [
        pytest.param(Withdraw.ALL, {}, [BATCH_CPU, BATCH_MEMORY], id="all, whoever wrote them"),
        pytest.param(Withdraw.OURS, batch(7, 9), [BATCH_CPU, BATCH_MEMORY], id="ours"),
        pytest.param(Withdraw.OURS, batch(7, 8), [BATCH_CPU], id="not one that was overwritten"),
        pytest.param(Withdraw.OURS, {}, [], id="not another writer's"),
        pytest.param(Withdraw.NOTHING, batch(7, 9), [], id="nothing under a bad config"),
    ],
)
def test_withdrawing_from_a_node(goal, written, removed):
    manifest = node(extended=batch("7", "9"), annotations={WRITTEN_ANNOTATION: json.dumps(written)})
    expected = node_patch(dict.fromkeys(removed), {"resources": dict.fromkeys(removed, "0")})
    assert sent(STATUS, manifest, goal) == (expected if removed else None)


def test_an_object_without_values_is_not_written_to_withdraw_them():
    assert sent(STATUS, node(), Withdraw.ALL) is None
    assert sent(ZONES, nrt(), Withdraw.ALL) is None


def test_zones_get_sorted_entries_and_keep_the_rest():
    manifest = nrt()
    manifest["zones"][0] |= {"costs": [{"name": "node-1", "value": 20}]}
    size = {"cpu": "8", "memory": "20Gi"}
    assert sent(ZONES, manifest, offered())["zones"] == [
        objects.zone(0, size | batch("1800", "512Mi")) | {"costs": manifest["zones"][0]["costs"]},
        objects.zone(1, size | batch("3800", "10752Mi")),
    ]


def test_zones_of_one_name_are_told_apart():
    manifest = nrt()
    manifest["zones"][1]["name"] = "node-0"
    zones = sent(ZONES, manifest, offered())["zones"]
    assert [zone["resources"][1]["allocatable"] for zone in zones] == ["1800", "3800"]


@pytest.mark.parametrize(
    ("goal", "second"),
    [
        pytest.param(Withdraw.ALL, "0", id="all"),
        pytest.param(Withdraw.OURS, "7", id="ours"),
        pytest.param(offered(), "7", id="ours, when they stop listing cpu and memory"),
    ],
)
def test_withdrawing_zeroes_zones(goal, second):
    zones = [objects.zone(index, {BATCH_CPU: "7"}) for index in range(2)]
    written = {WRITTEN_ANNOTATION: json.dumps({f"node-0/{BATCH_CPU}": 7})}
    assert sent(ZONES, objects.nrt("n", zones, annotations=written), goal)["zones"] == [
        objects.zone(0, {BATCH_CPU: "0"}),
        objects.zone(1, {BATCH_CPU: second}),
    ]
