"""Planned values, as merge patches of objects that were just read from the API server."""

from typing import Any

from schedbus.model.koordinator import BATCH_CPU, WRITTEN_ANNOTATION
from schedbus.model.meta import Object
from schedbus.model.node import Node
from schedbus.model.quantity import format_amount
from schedbus.model.topology import NodeResourceTopology
from schedbus_reconciler.batchresource import annotations, values
from schedbus_reconciler.batchresource.formula import SOURCES
from schedbus_reconciler.batchresource.values import ORIGIN, ZONE_FIELDS, Cell, Values

_Json = dict[str, Any]


def node_patch(node: Node, _: _Json, wanted: Values) -> _Json:
    """For the status subresource, which takes annotations too."""
    changed: dict[str, dict[str, str | None]] = {}
    for cell, text in _changes(values.on_node(node), wanted).items():
        changed.setdefault(cell.field, {})[cell.resource] = text
    origin = changed.pop(ORIGIN, None)
    notes = {annotations.ORIGIN: annotations.with_origin(node, origin)} if origin else {}
    return {"metadata": {"annotations": notes}, "status": changed}


def nrt_patch(nrt: NodeResourceTopology, body: _Json, wanted: Values) -> _Json:
    """A merge patch replaces a list whole, so the zones go back with all that we do not model."""
    changed = _changes(values.on_zones(nrt), wanted)
    zones = []
    for label, zone in zip(values.zone_labels(nrt.zones), body["zones"], strict=True):
        entries = list(zone.get("resources") or ())
        for name in SOURCES:
            cells = (Cell(name, field, label) for field in ZONE_FIELDS)
            fields = {cell.field: changed[cell] for cell in cells if cell in changed}
            if any(entry.get("name") == name for entry in entries):
                entries = [each | fields if each.get("name") == name else each for each in entries]
            elif fields:
                entries.append({"name": name, **fields})
                entries.sort(key=lambda entry: entry.get("name", ""))
        zones.append(zone | {"resources": entries} if entries else zone)
    return {"metadata": {"annotations": {}}, "zones": zones}


def sealed(patch: _Json, obj: Object, signed: Values | None) -> _Json:
    """Record which values are ours, and have the patch fail if the object has changed since."""
    record = annotations.compact(values.signed(signed)) if signed else None
    notes = patch["metadata"]["annotations"] | {WRITTEN_ANNOTATION: record}
    metadata = {"resourceVersion": obj.metadata.resource_version, "annotations": notes}
    return patch | {"metadata": metadata}


def _changes(actual: Values, wanted: Values) -> dict[Cell, str | None]:
    return {
        cell: _quantity(cell.resource, wanted[cell]) if cell in wanted else None
        for cell in actual | wanted
        if actual.get(cell) != wanted.get(cell)
    }


def _quantity(resource: str, amount: int) -> str:
    """batch-cpu counts millicores as whole units: `5600`, not `5600m`."""
    return str(amount) if resource == BATCH_CPU else format_amount(resource, amount)
