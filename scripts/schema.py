"""Write schemas/v1.json from the structs: python -m scripts.schema"""

import ast
import inspect
import json
import sys
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec

from schedbus.kinds import BUILTIN
from schedbus.model.answers import Listing, ListQuery, NodeSummary, Refusal
from schedbus.model.estimates import Estimate, EstimateQuery
from schedbus.model.events import Capacity, Event, Marker, Outcome
from schedbus.model.meta import Object
from schedbus.model.reservations import (
    Reservable,
    ReservableQuery,
    Reservations,
    ReservationsQuery,
    Reserved,
)
from schedbus.model.status import Status
from schedbus.model.usage import UsageQuery, UsageReport
from schedbus.model.waiting import CauseChange, Explanation, Pending, PendingQuery, WhyQuery
from schedbus.model.whatif import WhatIf, WhatIfQuery
from schedbus.model.zones import NodeTopology

FILE = Path(__file__).parent.parent / "schemas" / "v1.json"
_TITLES = {
    "colocation": "Colocation",
    "kueueworkload": "KueueWorkload",
    "pendingpod": "PendingPod",
    "volcanoconfig": "VolcanoConfig",
    "volcanoqueue": "VolcanoQueue",
}


def messages() -> list[type]:
    """Each instance of a generic struct gets a name of its own, for code generators."""
    event: Any = Event
    named: dict[str, tuple[Any, str]] = {
        "AnyEvent": (event[Object], "One change to an object of any kind, a user's own included."),
        "NodesAnswer": (Listing[NodeSummary], "The answer to query.nodes."),
        "TopologyAnswer": (Listing[NodeTopology], "The answer to query.topology."),
    }
    for name, kind in BUILTIN.items():
        title = _TITLES.get(name, kind.resource.kind)
        named[f"{title}Event"] = (event[kind.struct], f"One change to an object of kind {name}.")
    made = [
        type(event)(name, (shape.__origin__,), {"__orig_bases__": (shape,), "__doc__": about})
        for name, (shape, about) in named.items()
    ]
    queries = [ListQuery, EstimateQuery, WhyQuery, PendingQuery, UsageQuery]
    queries += [WhatIfQuery, ReservationsQuery, ReservableQuery]
    answers = [Estimate, Explanation, Pending, UsageReport, Status, Refusal]
    answers += [WhatIf, Reservations, Reservable, Reserved]
    return [*made, Marker, Capacity, Outcome, CauseChange, *queries, *answers]


@cache
def schema() -> dict[str, Any]:
    shapes = messages()
    _, definitions = msgspec.json.schema_components(shapes)
    for struct in _structs(msgspec.inspect.multi_type_info(shapes), set()):
        if (definition := definitions.get(struct.cls.__name__)) is not None:
            notes = _field_notes(struct.cls)
            for field in struct.fields:
                if field.name in notes:
                    definition["properties"][field.encode_name]["description"] = notes[field.name]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "schedbus v1",
        "description": "Pick a message with $ref. Readers must ignore fields that they don't know.",
        "anyOf": [{"$ref": f"#/$defs/{shape.__name__}"} for shape in shapes],
        "$defs": dict(sorted(definitions.items())),
    }


def text() -> str:
    return json.dumps(schema(), indent=1) + "\n"


def _structs(node: object, seen: set[type]) -> Iterator[msgspec.inspect.StructType]:
    if isinstance(node, msgspec.inspect.StructType):
        if node.cls in seen:
            return
        seen.add(node.cls)
        yield node
    if isinstance(node, msgspec.Struct):
        node = msgspec.structs.astuple(node)
    for child in node if isinstance(node, tuple) else ():
        yield from _structs(child, seen)


def _field_notes(struct: type) -> dict[str, str]:
    """The docstrings under fields, which Python itself throws away."""
    notes = {}
    for cls in reversed(struct.__mro__):
        if cls.__module__.startswith("schedbus.") and hasattr(
            sys.modules[cls.__module__], cls.__name__
        ):
            body = list(ast.iter_child_nodes(ast.parse(inspect.getsource(cls)).body[0]))
            for statement, following in pairwise(body):
                match statement, following:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(note))):
                        notes[name] = " ".join(note.split())
    return notes


if __name__ == "__main__":
    FILE.write_text(text())
