"""What makes a colocation strategy or a node selector invalid to Koordinator's controller.

It judges a strategy whole, so a field that we never use can still void those that we do.
"""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from msgspec import Meta, field

from schedbus.model.meta import Fields, LabelSelector

Int64 = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
_GoDuration = Annotated[
    str, Meta(pattern=r"^[+-]?(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)([nuµμm]?s|m|h))+)\Z")
]


class _AggregatePolicy(Fields):
    durations: list[_GoDuration] | None = None


class OtherSettings(Fields):
    """The part of a strategy that is for koordlet and for mid-tier resources."""

    metric_aggregate_duration_seconds: Int64 | None = None
    metric_report_interval_seconds: Int64 | None = None
    metric_aggregate_policy: _AggregatePolicy | None = None
    metric_memory_collect_policy: str | None = None
    mid_reclaim_mode: str | None = None
    mid_cpu_threshold: Int64 | None = field(default=None, name="midCPUThresholdPercent")
    mid_memory_threshold_percent: Int64 | None = None
    mid_unallocated_percent: Int64 | None = None
    mid_static_cpu_reserved: Int64 | None = field(default=None, name="midStaticCPUReservedPercent")
    mid_static_memory_reserved_percent: Int64 | None = None


_NOT_NEGATIVE = (
    "cpuReclaimThresholdPercent",
    "memoryReclaimThresholdPercent",
    "batchCPUThresholdPercent",
    "batchMemoryThresholdPercent",
    "midStaticCPUReservedPercent",
    "midStaticMemoryReservedPercent",
)
_POSITIVE = (
    "degradeTimeMinutes",
    "updateTimeThresholdSeconds",
    "resourceDiffThreshold",
    "metricAggregateDurationSeconds",
    "metricReportIntervalSeconds",
)
_UP_TO_100 = ("midCPUThresholdPercent", "midMemoryThresholdPercent", "midUnallocatedPercent")

_LABEL_NAME = re.compile(r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?", re.ASCII)
_DNS_LABEL = r"[a-z0-9]([a-z0-9-]*[a-z0-9])?"
_LABEL_PREFIX = re.compile(rf"(?=.{{1,253}}$){_DNS_LABEL}(\.{_DNS_LABEL})*")
_TAKES_VALUES = {"In": True, "NotIn": True, "Exists": False, "DoesNotExist": False}


def range_fault(strategy: Mapping[str, Any]) -> str | None:
    """The first value that is out of range, among fields under their JSON names."""
    for name, value in strategy.items():
        if name in _NOT_NEGATIVE and value < 0:
            return f"{name} is {value}, and cannot be negative"
        if name in _POSITIVE and value <= 0:
            return f"{name} is {value}, and must be above 0"
        if name in _UP_TO_100 and not 0 <= value <= 100:
            return f"{name} is {value}, and must be from 0 to 100"
        if name == "metricMemoryCollectPolicy" and not value:
            return f"{name} cannot be empty"
    return None


def is_valid_selector(selector: LabelSelector) -> bool:
    """Its `matchLabels` need no check: no node has a label that is not valid."""
    return all(
        _TAKES_VALUES.get(each.operator) == bool(each.values)
        and _is_label_key(each.key)
        and all(not value or _LABEL_NAME.fullmatch(value) for value in each.values)
        for each in selector.match_expressions
    )


def _is_label_key(key: str) -> bool:
    prefix, slash, name = key.rpartition("/")
    return bool(_LABEL_NAME.fullmatch(name) and (not slash or _LABEL_PREFIX.fullmatch(prefix)))
