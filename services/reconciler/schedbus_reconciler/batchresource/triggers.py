"""What wakes a node. Its Node, NodeMetric and NRT share one name, which is the key.

Pods wake nothing: the node's next metric takes them in.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from schedbus.control import Change, Trigger, on
from schedbus.kinds import COLOCATION, NODE, NODEMETRIC, NRT
from schedbus.model.koordinator import ColocationConfigMap
from schedbus.model.node import Node
from schedbus.model.quantity import Quantity, QuantityError, nanos
from schedbus.model.topology import NodeResourceTopology
from schedbus.store.reader import Cache
from schedbus_reconciler.batchresource.config import Config, ConfigError, parse_config
from schedbus_reconciler.batchresource.formula import SOURCES


def node_facts(node: Node) -> object:
    """Its batch values are among these, because a kubelet that registers again zeroes them."""
    meta, status = node.metadata, node.status
    return meta.labels, meta.annotations, status.capacity, status.allocatable


def zone_facts(nrt: NodeResourceTopology) -> object:
    """The sizes of its zones. Their batch entries are left out, so our own writes wake nothing."""
    return sorted(
        (
            zone.name,
            sorted(
                (each.name, _canonical(each.allocatable))
                for each in zone.resources
                if each.name in SOURCES.values()
            ),
        )
        for zone in nrt.zones
    )


def config_facts(config_map: ColocationConfigMap) -> Config | str:
    """What it means, or what is wrong with it."""
    try:
        return parse_config(config_map.text)
    except ConfigError as error:
        return str(error)


async def _every_key(changes: Sequence[Change[Config | str]], cache: Cache) -> list[str]:
    return [*(change.key for change in changes), *await cache.keys(NODE)] if changes else []


def _canonical(quantity: Quantity) -> str:
    with suppress(QuantityError):
        return f"{nanos(quantity)}n"
    return str(quantity)


TRIGGERS: list[Trigger[Any, Any]] = [
    on(NODE, cares=node_facts),
    on(NODEMETRIC, cares=lambda metric: metric.status),
    on(NRT, cares=zone_facts),
    Trigger(COLOCATION, config_facts, _every_key),
]
