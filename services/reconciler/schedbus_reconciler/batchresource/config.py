"""Koordinator's colocation settings, and the layers that make one node's strategy."""

import re
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any, TypeVar

import msgspec
from msgspec import field
from msgspec.structs import asdict, fields, replace

from schedbus.model.errors import InputError
from schedbus.model.labels import selects
from schedbus.model.meta import Fields, LabelSelector, ObjectMeta
from schedbus_reconciler.batchresource.validation import (
    Int64,
    OtherSettings,
    is_valid_selector,
    range_fault,
)

STRATEGY_ANNOTATION = "node.koordinator.sh/colocation-strategy"
CPU_RATIO_LABEL = "node.koordinator.sh/cpu-reclaim-ratio"
MEMORY_RATIO_LABEL = "node.koordinator.sh/memory-reclaim-ratio"

_RATIO = re.compile(r"[0-9]{1,9}(\.[0-9]*)?([eE]-?[0-9])?")


class Strategy(Fields):
    """How one node's batch resources are worked out."""

    enable: bool = False
    cpu_reclaim_threshold_percent: Int64 = 60
    memory_reclaim_threshold_percent: Int64 = 65
    cpu_calculate_policy: str = "usage"
    memory_calculate_policy: str = "usage"
    batch_cpu_threshold_percent: Int64 | None = field(default=None, name="batchCPUThresholdPercent")
    batch_memory_threshold_percent: Int64 | None = None
    degrade_time_minutes: Int64 = 15
    update_time_threshold_seconds: Int64 = 300
    resource_diff_threshold: float = 0.1


class Config(Fields):
    cluster: Strategy = field(default_factory=Strategy)
    nodes: tuple[tuple[LabelSelector | None, Strategy], ...] = ()


class ConfigError(InputError):
    """The ConfigMap cannot be used."""


class _Entries(Fields):
    node_configs: list[dict[str, Any] | None] = []  # noqa: RUF012 (msgspec copies it)


class _Selection(Fields):
    name: str = ""
    node_selector: dict[str, Any] | None = None


S = TypeVar("S", bound=Fields)


@lru_cache(maxsize=4)
def parse_config(text: str) -> Config:
    """Read `colocation-config`. No text means the defaults."""
    try:
        values = _json_object(text) if text.strip() else {}
        cluster, fault = _layer(Strategy(), values)
        entries = [
            (_selector(entry or {}), *_layer(cluster, entry or {}))
            for entry in _overlaid(_Entries(), values).node_configs
        ]
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"colocation-config: {error}") from None
    if fault:
        raise ConfigError(f"colocation-config: {fault}")
    nodes = ((selector, cluster if invalid else own) for selector, own, invalid in entries)
    return Config(cluster, tuple(nodes))


def node_strategy(config: Config, node: ObjectMeta) -> Strategy:
    matching = (own for selector, own in config.nodes if selects(selector, node.labels))
    strategy = next(matching, config.cluster)
    if STRATEGY_ANNOTATION in node.annotations:
        with suppress(ValueError, RecursionError):
            # Koordinator checks the types of an annotation, and not its ranges.
            strategy, _ = _layer(strategy, _json_object(node.annotations[STRATEGY_ANNOTATION]))
    return replace(
        strategy,
        enable=config.cluster.enable and strategy.enable,
        cpu_reclaim_threshold_percent=_percent(
            node.labels.get(CPU_RATIO_LABEL, ""), strategy.cpu_reclaim_threshold_percent
        ),
        memory_reclaim_threshold_percent=_percent(
            node.labels.get(MEMORY_RATIO_LABEL, ""), strategy.memory_reclaim_threshold_percent
        ),
    )


def _layer(base: Strategy, values: Mapping[str, Any]) -> tuple[Strategy, str | None]:
    """The strategy with these values, and what is out of range. A wrong type is a ValueError."""
    strategy, others = _overlaid(base, values), _overlaid(OtherSettings(), values)
    return strategy, range_fault(msgspec.to_builtins(strategy) | msgspec.to_builtins(others))


def _selector(entry: Mapping[str, Any]) -> LabelSelector | None:
    """None, which matches no node, if the entry has no valid selector."""
    given = _overlaid(_Selection(), entry).node_selector
    selector = None if given is None else _overlaid(LabelSelector(), given)
    return selector if selector and is_valid_selector(selector) else None


def _json_object(text: str) -> dict[str, Any]:
    return msgspec.json.decode(text.removeprefix("\ufeff"), type=dict[str, Any] | None) or {}


def _overlaid(base: S, values: Mapping[str, Any]) -> S:
    """Override field by field as Go does: names in any case, and null changes nothing."""
    given = {name.lower(): value for name, value in values.items() if value is not None}
    current = asdict(base)
    merged = {
        each.encode_name: given.get(each.encode_name.lower(), current[each.name])
        for each in fields(base)
    }
    return msgspec.convert(merged, type(base))


def _percent(ratio: str, otherwise: int) -> int:
    # In binary floating point, 0.29 * 100 falls short of 29.
    return int(Decimal(ratio) * 100) if _RATIO.fullmatch(ratio) else otherwise
