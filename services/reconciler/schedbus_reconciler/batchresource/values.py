"""The batch values on a node or an NRT, as one flat mapping, and which of them we wrote."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from schedbus.model.meta import Object
from schedbus.model.node import Node
from schedbus.model.quantity import Amounts, Quantity, QuantityError, nanos, round_up
from schedbus.model.topology import NodeResourceTopology, Zone
from schedbus_reconciler.batchresource import annotations
from schedbus_reconciler.batchresource.formula import SOURCES, Offer

NODE_FIELDS = ("capacity", "allocatable")
ZONE_FIELDS = ("capacity", "allocatable", "available")
ORIGIN = "origin"
"""The field of a node's value before third parties took their share. It is in an annotation."""

# Nothing that we write is negative, so a value that cannot be read always differs.
_UNREADABLE = -1


class Cell(NamedTuple):
    """Where one number is kept."""

    resource: str
    field: str
    zone: str | None = None

    @property
    def entry(self) -> str:
        return self.resource if self.zone is None else f"{self.zone}/{self.resource}"

    @property
    def path(self) -> str:
        if self.zone is not None:
            return f"zones.{self.zone}.{self.resource}.{self.field}"
        if self.field == ORIGIN:
            return f"metadata.annotations.{annotations.ORIGIN}.{self.resource}"
        return f"status.{self.field}.{self.resource}"


Values = dict[Cell, int]


def on_node(node: Node) -> Values:
    lists: dict[str, Mapping[str, Quantity]] = {
        "capacity": node.status.capacity,
        "allocatable": node.status.allocatable,
        ORIGIN: {name: str(value) for name, value in annotations.origin(node).items()},
    }
    return {
        Cell(name, field): _whole(resources[name])
        for field, resources in lists.items()
        for name in SOURCES
        if name in resources
    }


def on_zones(nrt: NodeResourceTopology) -> Values:
    return {
        Cell(entry.name, field, label): _whole(getattr(entry, field))
        for label, zone in zip(zone_labels(nrt.zones), nrt.zones, strict=True)
        for entry in zone.resources
        if entry.name in SOURCES
        for field in ZONE_FIELDS
    }


def for_node(offer: Offer, node: Node) -> Values:
    taken = annotations.third_party_batch(node)
    return {
        Cell(name, field): amount if field == ORIGIN else max(amount - taken.get(name, 0), 0)
        for name, amount in offer.of_node().items()
        for field in (*NODE_FIELDS, ORIGIN)
    }


def for_zones(offer: Offer, nrt: NodeResourceTopology) -> Values:
    return {
        Cell(name, field, label): amount
        for label, own in zip(zone_labels(nrt.zones), offer.of_zones(nrt.zones), strict=False)
        for name, amount in own.items()
        for field in ZONE_FIELDS
    }


def signed(values: Values) -> Amounts:
    """What to record on the object, to know these values again later."""
    return {cell.entry: value for cell, value in values.items() if cell.field == "allocatable"}


def ours(obj: Object, values: Values) -> set[Cell]:
    """The cells of each entry that is still as we left it."""
    entries = dict(signed(values).items() & annotations.written(obj).items())
    return {cell for cell in values if cell.entry in entries}


def by_path(values: Values) -> dict[str, int]:
    return {cell.path: value for cell, value in values.items()}


def zone_labels(zones: Sequence[Zone]) -> list[str]:
    """Their names, which the schema does not require to be unique."""
    names = [zone.name for zone in zones]
    unique = len(set(names)) == len(names)
    return names if unique else [f"{name}[{position}]" for position, name in enumerate(names)]


def _whole(quantity: Quantity) -> int:
    with suppress(QuantityError):
        return round_up("", nanos(quantity))
    return _UNREADABLE
