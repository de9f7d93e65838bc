"""Which changes to an NRT or the ConfigMap wake a node."""

import pytest

from schedbus.model.koordinator import ColocationConfigMap, ColocationData
from schedbus_reconciler.batchresource.triggers import config_facts, zone_facts
from tests.batchresource.example import batch, struct
from tests.support.objects import nrt, zone

SIZE = {"cpu": "8", "memory": "1Gi"}
OTHER = zone(1, SIZE)


@pytest.mark.parametrize(
    ("zones", "wakes"),
    [
        pytest.param([OTHER, zone(0, SIZE)], False, id="order"),
        pytest.param([zone(0, {"cpu": "8000m", "memory": 2**30}), OTHER], False, id="spelling"),
        pytest.param([zone(0, SIZE, {"cpu": "1"}), OTHER], False, id="what is available"),
        pytest.param([zone(0, SIZE | batch("1", "1")), OTHER], False, id="our own entries"),
        pytest.param([zone(0, SIZE | {"cpu": "7"}), OTHER], True, id="allocatable"),
        pytest.param([zone(0, {"cpu": "8"}), OTHER], True, id="memory is no longer listed"),
        pytest.param([zone(0, SIZE)], True, id="a zone fewer"),
        pytest.param([zone(0, SIZE), zone(2, SIZE)], True, id="another name"),
    ],
)
def test_an_nrts_change(zones, wakes):
    before, after = nrt("n", [zone(0, SIZE), OTHER]), nrt("n", zones, fingerprint="new")
    assert (zone_facts(struct(before)) != zone_facts(struct(after))) is wakes


@pytest.mark.parametrize(
    ("text", "wakes"),
    [
        pytest.param('{ "enable":true }', False, id="spacing"),
        pytest.param('{"enable": true, "degradeTimeMinutes": 15}', False, id="a default, stated"),
        pytest.param('{"enable": true, "metricReportIntervalSeconds": 5}', False, id="not ours"),
        pytest.param('{"enable": true, "degradeTimeMinutes": 5}', True, id="a setting"),
        pytest.param("{", True, id="it breaks"),
    ],
)
def test_a_configs_change(text, wakes):
    before, after = (
        config_facts(ColocationConfigMap(data=ColocationData(each)))
        for each in ('{"enable": true}', text)
    )
    assert (before != after) is wakes
