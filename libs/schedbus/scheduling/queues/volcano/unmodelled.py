"""Names the parts of Volcano's configuration that can change a count, and are not modelled."""

from collections.abc import Iterable, Iterator

from schedbus.model.volcano import Queue
from schedbus.model.volcano_config import SchedulerConfig

NO_QUEUES = "Volcano queues"

_ACTIONS = frozenset({"enqueue", "allocate", "backfill", "shuffle"})
_MODELLED = frozenset({"gang", "predicates", "overcommit", "proportion", "capacity"})
# These only put work or nodes in order, or choose whom to evict.
_HARMLESS = frozenset(
    [
        "priority",
        "drf",
        "nodeorder",
        "binpack",
        "task-topology",
        "conformance",
        "cdp",
        "pdb",
        "rescheduling",
    ]
)


def unmodelled(config: SchedulerConfig, queues: Iterable[Queue]) -> Iterator[str]:
    plugins, actions = config.plugins, config.action_names
    for name in plugins.keys() - _MODELLED - _HARMLESS:
        yield f"Volcano's plugin {name[:63]}"
    for name in set(actions) - _ACTIONS:
        yield f"Volcano's action {name[:63]}"
    if "allocate" not in actions:
        yield "Volcano without its action allocate"
    for name in {"predicates", "gang"} - plugins.keys():
        yield f"Volcano without its plugin {name}"
    if "capacity" in plugins and any(
        key.startswith("deviceclass/") for each in queues for key in each.spec.capability
    ):
        yield "Volcano's limits on device classes"
