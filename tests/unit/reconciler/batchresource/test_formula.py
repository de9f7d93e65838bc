"""How much a node and its zones can lend."""

import json

import pytest

from schedbus_reconciler.batchresource.annotations import NORMALIZATION, RESERVATION
from schedbus_reconciler.batchresource.classes import (
    PRIORITY_LABEL,
    QOS_LABEL,
    priority_class,
    qos_class,
)
from tests.batchresource.example import (
    GI,
    MI,
    batch,
    metric,
    node,
    nrt,
    offered,
    placed,
    pod_a,
    pod_b,
    struct,
)
from tests.support import objects

MAX = dict.fromkeys(("cpu_calculate_policy", "memory_calculate_policy"), "maxUsageRequest")


def reserving(**fields):
    return node(annotations={RESERVATION: json.dumps(fields)})


def reporting(field, entry):
    report = metric()
    report["status"].setdefault(field, []).append(entry)
    return report


def departed(priority):
    usage = {"resources": {"cpu": "1", "memory": "1Gi"}}
    entry = {"namespace": "default", "name": "gone", "priority": priority, "podUsage": usage}
    return reporting("podsMetric", entry)


def host_application(priority):
    usage = {"resources": {"cpu": "1", "memory": "1Gi"}}
    return reporting("hostApplicationMetric", {"name": "x", "priority": priority, "usage": usage})


@pytest.mark.parametrize(
    ("changes", "cpu", "memory"),
    [
        pytest.param({}, 5600, 11 * GI, id="by usage"),
        pytest.param({"memory_calculate_policy": "request"}, 5600, 14 * GI, id="memory by request"),
        pytest.param({"cpu_calculate_policy": "request"}, 5600, 11 * GI, id="cpu never is"),
        pytest.param(MAX, 3600, 11 * GI, id="the larger of both counts a pod with no metric"),
        pytest.param({"cpu_reclaim_threshold_percent": 10}, 0, 11 * GI, id="floored at zero"),
        pytest.param(
            {"batch_cpu_threshold_percent": 25, "batch_memory_threshold_percent": 0},
            4000,
            0,
            id="capped",
        ),
        pytest.param(
            {"pods": [pod_a(labels={QOS_LABEL: "LSE"}), pod_b()]},
            3600,
            11 * GI,
            id="an LSE pod keeps the cores that it asked for",
        ),
        pytest.param(
            {"pods": [pod_a(priority=5500), pod_b()]},
            7600,
            21 * GI,
            id="a batch pod takes nothing, nor does its metric",
        ),
        pytest.param(
            {"pods": [pod_a(), pod_b() | {"status": {"phase": "Succeeded"}}]},
            6600,
            13 * GI,
            id="nor does a finished pod",
        ),
        pytest.param({"report": departed("")}, 4600, 10 * GI, id="a metric without its pod counts"),
        pytest.param({"report": departed("koord-free")}, 5600, 11 * GI, id="unless it is low"),
        pytest.param(
            {"report": departed(""), "memory_calculate_policy": "request"},
            4600,
            14 * GI,
            id="and it requests nothing",
        ),
        pytest.param(
            {"report": host_application("koord-mid")}, 5100, 10 * GI, id="a host application counts"
        ),
        pytest.param({"report": host_application("koord-batch")}, 5600, 11 * GI, id="if not low"),
        pytest.param(
            {"on": reserving(resources={"cpu": "2", "memory": "5Gi"})},
            4600,
            9 * GI,
            id="a reservation above the kubelet's",
        ),
        pytest.param(
            {"on": reserving(resources={"cpu": "9"}, reservedCPUs="0-1,1,7")},
            3600,
            11 * GI,
            id="a cpuset replaces its cpu",
        ),
        pytest.param({"on": reserving(reservedCPUs="3-1")}, 5600, 11 * GI, id="a bad cpuset"),
        pytest.param({"on": reserving(resources=[1])}, 5600, 11 * GI, id="a bad reservation"),
        *(
            pytest.param(
                {"on": node(annotations={NORMALIZATION: ratio})}, cpu, 11 * GI, id=f"ratio {ratio}"
            )
            for ratio, cpu in [("1.15", 6440), ("1.0001", 5601), ("0.5", 5600), ("inf", 5600)]
        ),
    ],
)
def test_node(changes, cpu, memory):
    assert offered(**changes).of_node() == batch(cpu, memory)


ON_ZONE_0 = [batch(1800, 512 * MI), batch(3800, 10752 * MI)]
SPREAD = [batch(2800, 5632 * MI)] * 2


@pytest.mark.parametrize(
    ("annotations", "expected"),
    [
        pytest.param(placed(0), ON_ZONE_0, id="a pod weighs on its own zone"),
        pytest.param(placed(0, 7, -1), ON_ZONE_0, id="a zone out of range is ignored"),
        pytest.param(placed(0, 1), SPREAD, id="evenly on several"),
        pytest.param(placed(7), SPREAD, id="on all if it names none that exists"),
        pytest.param({}, SPREAD, id="or has no annotation"),
    ],
)
def test_zones(annotations, expected):
    offer = offered(pods=[pod_a(annotations=annotations), pod_b()])
    assert offer.of_zones(struct(nrt()).zones) == expected


def test_zones_without_cpu_or_memory_get_nothing():
    zones = struct(objects.nrt("n", [objects.zone(0, {"a.io/gpu": "1"})])).zones
    assert offered().of_zones(zones) == []


def test_a_fraction_of_a_byte_over_three_zones_gives_whole_numbers():
    pods = [objects.pod("odd", node="n", cpu="1", memory="0.1Gi")]
    offer = offered(pods=pods, report=objects.nodemetric("n"), memory_calculate_policy="request")
    assert offer.of_node() == batch(7600, 25662429594)
    assert offer.of_zones(struct(nrt(zones=3)).zones) == [batch(4132, 13207024436)] * 3


@pytest.mark.parametrize(
    ("options", "qos", "priority"),
    [
        ({}, "BE", "koord-batch"),
        ({"cpu": "1"}, "LS", "koord-prod"),
        ({"cpu": "1", "memory": "1Gi", "guaranteed": True}, "LSR", "koord-prod"),
        ({"cpu": "1", "labels": {QOS_LABEL: "BE"}}, "BE", "koord-batch"),
        ({"cpu": "1", "labels": {QOS_LABEL: "gold"}}, "LS", "koord-prod"),
        ({"priority": 9999}, "BE", "koord-prod"),
        ({"priority": 7000}, "BE", "koord-mid"),
        ({"cpu": "1", "priority": 5999}, "LS", "koord-batch"),
        ({"cpu": "1", "priority": 3000}, "LS", "koord-free"),
        ({"cpu": "1", "priority": 6000}, "LS", "koord-prod"),
        ({"priority": 9000, "labels": {PRIORITY_LABEL: "koord-free"}}, "BE", "koord-free"),
        ({"priority": 9000, "labels": {PRIORITY_LABEL: "gold"}}, "BE", "koord-batch"),
    ],
    ids=str,
)
def test_classes(options, qos, priority):
    pod = struct(objects.pod("p", **options))
    assert (qos_class(pod), priority_class(pod)) == (qos, priority)
