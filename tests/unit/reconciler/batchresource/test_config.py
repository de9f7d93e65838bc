"""The ConfigMap, and the layers over it."""

import json

import pytest

from schedbus.model.meta import ObjectMeta
from schedbus_reconciler.batchresource.config import (
    CPU_RATIO_LABEL,
    MEMORY_RATIO_LABEL,
    STRATEGY_ANNOTATION,
    Config,
    ConfigError,
    Strategy,
    node_strategy,
    parse_config,
)

CPU = "cpuReclaimThresholdPercent"
GPU_NODES = {"matchLabels": {"pool": "gpu"}}


def strategy_of(config, labels=None, annotation=None):
    annotations = {} if annotation is None else {STRATEGY_ANNOTATION: annotation}
    node = ObjectMeta(labels={"pool": "gpu", **(labels or {})}, annotations=annotations)
    return node_strategy(parse_config(json.dumps(config)), node)


@pytest.mark.parametrize("text", ["", " \n", "{}", "null", '{"enable": null, "unknown": 1}'])
def test_nothing_said_means_the_defaults(text):
    defaults = Strategy(False, 60, 65, "usage", "usage", None, None, 15, 300, 0.1)
    assert parse_config(text) == Config(defaults)


def test_it_reads_as_go_does_and_as_editors_save():
    text = '\ufeff{\r\n "Enable": true,\r\n "batchCpuThresholdPercent": 5\r\n}\r\n'
    assert parse_config(text).cluster == Strategy(enable=True, batch_cpu_threshold_percent=5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"enable": true,}', "trailing comma"),
        ("[]", "array"),
        ('{"enable": "true"}', "enable"),
        ('{"cpuReclaimThresholdPercent": 60.5}', CPU),
        ('{"cpuReclaimThresholdPercent": -1}', f"{CPU} is -1"),
        ('{"batchMemoryThresholdPercent": -1}', "batchMemoryThresholdPercent is -1"),
        ('{"degradeTimeMinutes": 0}', "degradeTimeMinutes is 0"),
        ('{"updateTimeThresholdSeconds": 0}', "updateTimeThresholdSeconds is 0"),
        ('{"resourceDiffThreshold": 0}', "resourceDiffThreshold is 0"),
        ('{"nodeConfigs": {}}', "nodeConfigs"),
        ('{"nodeConfigs": [{"name": 1}]}', "name"),
        ('{"nodeConfigs": [{"midUnallocatedPercent": "5"}]}', "midUnallocatedPercent"),
        ('{"midReclaimMode": 1}', "midReclaimMode"),
        ('{"metricAggregatePolicy": {"durations": ["5"]}}', "durations"),
    ],
)
def test_a_bad_config_is_refused_with_its_cause(text, cause):
    with pytest.raises(ConfigError, match=cause):
        parse_config(text)


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        pytest.param([{"nodeSelector": GPU_NODES, CPU: 70}], 70, id="a matching entry"),
        pytest.param([{"nodeSelector": {"matchLabels": {"a": "b"}}, CPU: 70}], 50, id="no match"),
        pytest.param([{CPU: 70}], 50, id="no selector matches no node"),
        pytest.param([{"nodeSelector": {}, CPU: 70}], 70, id="an empty one matches all"),
        pytest.param(
            [{"nodeSelector": GPU_NODES}, {"nodeSelector": {}, CPU: 70}], 50, id="the first wins"
        ),
        pytest.param(
            [{"nodeSelector": {}, CPU: 70, "degradeTimeMinutes": 0}, {"nodeSelector": {}, CPU: 80}],
            50,
            id="an invalid entry yields the cluster's values",
        ),
    ],
)
def test_node_configs(entries, expected):
    assert strategy_of({CPU: 50, "nodeConfigs": entries}).cpu_reclaim_threshold_percent == expected


@pytest.mark.parametrize(
    ("annotation", "label", "expected"),
    [
        pytest.param(json.dumps({CPU: 80}), "", 80, id="the annotation beats the entry"),
        pytest.param(json.dumps({CPU: -5}), "", -5, id="and is not range-checked"),
        pytest.param(json.dumps({CPU: 80, "midReclaimMode": 1}), "", 70, id="but is type-checked"),
        pytest.param("{", "", 70, id="and ignored if unparsable"),
        pytest.param(json.dumps({CPU: 80}), "0.9", 90, id="the label beats the annotation"),
        pytest.param(None, "0.29", 29, id="0.29 is 29"),
        pytest.param(None, "0.299", 29, id="cut off, not rounded"),
        pytest.param(None, "0", 0, id="zero is a ratio"),
        pytest.param(None, "NaN", 70, id="a label that is no number is ignored"),
    ],
)
def test_a_nodes_own_settings(annotation, label, expected):
    config = {"degradeTimeMinutes": 5, "nodeConfigs": [{"nodeSelector": {}, CPU: 70}]}
    labels = {CPU_RATIO_LABEL: label, MEMORY_RATIO_LABEL: "0.5"}
    assert strategy_of(config, labels, annotation) == Strategy(
        False, expected, 50, degrade_time_minutes=5
    )


@pytest.mark.parametrize(
    ("cluster", "node", "expected"),
    [(True, None, True), (True, False, False), (False, True, False)],
)
def test_both_the_cluster_and_the_node_must_enable_it(cluster, node, expected):
    annotation = json.dumps({"enable": node})
    assert strategy_of({"enable": cluster}, annotation=annotation).enable is expected


@pytest.mark.parametrize(
    ("field", "valid", "invalid"),
    [
        ("midCPUThresholdPercent", 100, 150),
        ("midCPUThresholdPercent", 0, -1),
        ("midMemoryThresholdPercent", 100, 101),
        ("midUnallocatedPercent", 100, 101),
        ("midStaticCPUReservedPercent", 150, -1),
        ("midStaticMemoryReservedPercent", 0, -1),
        ("metricAggregateDurationSeconds", 1, 0),
        ("metricReportIntervalSeconds", 1, 0),
        ("metricMemoryCollectPolicy", "anything", ""),
    ],
)
def test_a_field_that_we_do_not_use_can_void_a_strategy(field, valid, invalid):
    def reclaim(value):
        entry = {"nodeSelector": {}, CPU: 50, field: value}
        return strategy_of({CPU: 65, "nodeConfigs": [entry]}).cpu_reclaim_threshold_percent

    assert (reclaim(valid), reclaim(invalid)) == (50, 65)
    with pytest.raises(ConfigError, match=field):
        strategy_of({field: invalid})


@pytest.mark.parametrize(
    ("key", "operator", "values", "matches"),
    [
        ("a.example/b", "NotIn", ["", "x"], True),
        ("size", "Gt", ["1"], False),
        ("a b", "DoesNotExist", [], False),
        ("A.example/b", "DoesNotExist", [], False),
        ("pool", "In", ["gpu", "not valid"], False),
    ],
)
def test_an_entry_with_an_invalid_selector_is_passed_over(key, operator, values, matches):
    expression = {"key": key, "operator": operator, "values": values}
    selector = {"matchLabels": None, "matchExpressions": [expression]}
    entries = [None, {"nodeSelector": selector, CPU: 70}, {"nodeSelector": {}, CPU: 80}]
    config = {"nodeConfigs": entries, "metricAggregatePolicy": {"durations": ["1h30m", "0.5s"]}}
    assert strategy_of(config, {"size": "2"}).cpu_reclaim_threshold_percent == (
        70 if matches else 80
    )
