"""The ConfigMap of Volcano's scheduler, as far as it bears on what is placed."""

import math
from functools import lru_cache
from typing import Annotated

import msgspec
from msgspec import Meta, field

from schedbus.model.meta import Fields, Object

CONFIG_NAMESPACE = "volcano-system"
CONFIG_NAME = "volcano-scheduler-configmap"
CONFIG_KEY = f"{CONFIG_NAMESPACE}/{CONFIG_NAME}"

_DEFAULT_FACTOR = 1.2
_LONGEST = 64 * 1024
_MOST_ALIASES = 16


class Arguments(Fields):
    overcommit_factor: float | str | None = field(default=None, name="overcommit-factor")


class PluginOption(Fields):
    name: str = ""
    arguments: Arguments | None = None
    enable_hierarchy: bool = False
    enable_job_enqueued: bool = True
    enabled_allocatable: bool = True

    @property
    def overcommit_factor(self) -> float:
        given = self.arguments.overcommit_factor if self.arguments else None
        return given if isinstance(given, float) and 1 <= given < math.inf else _DEFAULT_FACTOR


class Tier(Fields):
    plugins: Annotated[tuple[PluginOption, ...], Meta(max_length=64)] = ()


class SchedulerConfig(Fields):
    actions: str = ""
    tiers: Annotated[tuple[Tier, ...], Meta(max_length=64)] = ()

    @property
    def action_names(self) -> list[str]:
        return [name for each in self.actions.split(",") if (name := each.strip())]

    @property
    def plugins(self) -> dict[str, PluginOption]:
        return {each.name: each for tier in self.tiers for each in tier.plugins}


class SchedulerData(Fields):
    conf: str = field(default="", name="volcano-scheduler.conf")
    """On the bus, a SchedulerConfig as JSON. Empty if it is missing or cannot be read."""


class SchedulerConfigMap(Object):
    data: SchedulerData = field(default_factory=SchedulerData)


def default_config(ceiling: str = "proportion") -> SchedulerConfig:
    tiers = (["priority", "gang", "conformance"], ["overcommit", "drf", "predicates", ceiling])
    return SchedulerConfig(
        "enqueue, allocate, backfill",
        tuple(Tier(tuple(map(PluginOption, names))) for names in tiers),
    )


@lru_cache(maxsize=8)
def read_config(text: str) -> SchedulerConfig | None:
    """None if the text is no configuration."""
    import yaml  # Most commands never need it, and would start slower.

    if len(text) > _LONGEST:
        return None
    try:
        # Aliases of aliases grow exponentially.
        if sum(isinstance(each, yaml.AliasEvent) for each in yaml.parse(text)) > _MOST_ALIASES:
            return None
        return msgspec.convert(yaml.safe_load(text), SchedulerConfig)
    except (yaml.YAMLError, ValueError, RecursionError, msgspec.ValidationError):
        return None


def trim_config(config_map: SchedulerConfigMap) -> None:
    """The rest of the text may hold passwords, as of a metrics source."""
    config = read_config(config_map.data.conf)
    config_map.data.conf = msgspec.json.encode(config).decode() if config else ""
