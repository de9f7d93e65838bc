"""What users depend on, as lines of fact. A line may be added, but never changed or removed."""

import dataclasses
import inspect
import json
import re
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from typing import Literal, get_args, get_origin

import msgspec
import typer

import schedbus
from schedbus.bus.subjects import Subjects
from schedbus.kinds import BUILTIN
from schedbus.kinds.pods import VIEWS
from schedbus.model.events import Event
from schedbus.runtime.settings import SPECS, flag, variable
from schedbus_cli.main import COMMANDS
from schedbus_sandbox import pytest_plugin, testing
from scripts.schema import schema

FOLDER = Path(__file__).parent
# These classes have more, which is there for our own services and is not promised.
_ONLY = {
    "Settings": "load",
    "Kind": "name resource struct annotations trim namespace field_selector",
    "Cache": "get list keys pods_on",
    "Memory": "get set delete fields",
    "Context": "cache api memory settings now report wake_within gone skipped",
    "Workload": "query components ignored wanting",
    "Pipeline": "start run stop status synced listen cached idle",
}


def saved(name):
    path = FOLDER / f"{name}.txt"
    return set(path.read_text().splitlines()) if path.exists() else set()


def library():
    for name in schedbus.__all__:
        yield from _describe(name, getattr(schedbus, name))
    for field in dataclasses.fields(schedbus.Context):
        if field.name in ("cache", "api", "memory"):
            yield from _members(f"Context.{field.name}", field.type)
    for name in testing.__all__:
        yield from _describe(f"testing.{name}", getattr(testing, name))
    yield from (f"fixture {name}" for name in vars(pytest_plugin) if name.startswith("schedbus_"))


def _describe(name, thing):
    yield name
    if inspect.isfunction(thing):
        yield from _parameters(name, thing)
    elif inspect.isclass(thing):
        if issubclass(thing, Exception):
            yield from (f"{name} is {base.__name__}" for base in thing.__mro__[1:-2])
        elif issubclass(thing, msgspec.Struct):
            yield from (f"{name}.{field}" for field in thing.__struct_fields__)
        elif thing not in (schedbus.Settings, schedbus.Context, schedbus.Workload):
            yield from _parameters(name, thing)
        yield from _members(name, thing)


def _members(name, cls):
    fields = getattr(cls, "__dataclass_fields__", ())
    public = _ONLY.get(cls.__name__, "").split() or [*fields, *dir(cls)]
    yield from (f"{name}.{field}" for field in fields if field in public)
    for member, value in inspect.getmembers(cls):
        if member.startswith("_") or member not in public or member in fields:
            continue
        if isinstance(value, property):
            yield f"{name}.{member}"
        elif inspect.isfunction(value) or inspect.ismethod(value):
            yield f"{name}.{member}()" + " async" * inspect.iscoroutinefunction(value)
            yield from _parameters(f"{name}.{member}", value)


def _parameters(name, function):
    own = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    # One line for all that is required, so that a new requirement shows as a change.
    required = [p.name for p in own if p.default is p.empty and "VAR" not in p.kind.name]
    yield f"{name}() requires {', '.join(required) or 'nothing'}"
    for at, each in enumerate(own):
        place = f"argument {at + 1}" if each.kind is each.POSITIONAL_OR_KEYWORD else each.kind.name
        simple = isinstance(each.default, str | int | float | tuple | None)
        yield f"{name}({each.name}) {place.lower()}" + f" = {each.default!r}" * simple


def commands():
    for field in dataclasses.fields(schedbus.Settings):
        default = "all" if field.name == "kinds" else field.default
        yield f"setting {flag(field.name)} {variable(field.name)} = {default!r}"
    for name in COMMANDS:
        app = import_module(f"schedbus_cli.commands.{name}").app
        yield from _command(name, typer.main.get_command(app))


def _command(name, command):
    yield f"command {name}"
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for at, each in enumerate(arguments, 1):
        yield f"command {name} argument {at}: {each.name}" + " required" * each.required
    for each in command.params:
        if each in arguments or (each.name[0] == "_" and each.name[1:] in SPECS):
            continue
        for spelling in (*each.opts, *each.secondary_opts):
            yield f"command {name} {spelling} = {each.default!r}" + " required" * each.required
        for choice in _choices(each.type_descriptor.annotation):
            yield f"command {name} {each.opts[-1]} takes {choice}"
    for part, subcommand in getattr(command, "commands", {}).items():
        yield from _command(f"{name} {part}", subcommand)


def _choices(annotation):
    return get_args(annotation) if get_origin(annotation) is Literal else ()


def subjects():
    made = Subjects("c")
    for kind in BUILTIN.values():
        namespace = "ns" if kind.resource.namespaced else ""
        event = _event(kind, namespace, {})
        yield f"live {kind.name}: {made.event(event)}"
        yield f"state {kind.name}: {made.state(kind.name, namespace, event.name)}"
        yield f"stream {kind.name}: {made.stream(kind.name)}"
    bound = _event(schedbus.POD, "ns", {"spec": {"nodeName": "node.example"}})
    yield f"live bound pod: {made.event(bound)}"
    yield f"marker: {made.marker('pod')}"
    yield f"capacity: {made.capacity('node.example')}"
    yield f"odd name: {made.capacity('a b:*')}"
    yield f"outcome: {made.outcome('controller', 'success')}"
    yield f"query: {made.query('nodes')}"
    yield from (f"view {view}" for view in VIEWS)


def _event(kind, namespace, body):
    place = {"cluster": "c", "kind": kind.name, "namespace": namespace, "name": "a.b"}
    rest = {"uid": "", "resource_version": "", "views": (), "entered": (), "left": ()}
    obj = kind.decode(msgspec.json.encode(body))
    return Event(v=1, type="added", time=datetime.now(UTC), object=obj, **place, **rest)


def shapes():
    for name, definition in schema()["$defs"].items():
        required = definition.get("required", ())
        if name in ("ListQuery", "EstimateQuery", "Component"):
            yield f"{name} requires {', '.join(required) or 'nothing'}"
        for field, shape in definition["properties"].items():
            yield from (f"{name}.{field} = {json.dumps(each)}" for each in shape.get("enum", ()))
            yield f"{name}.{field}: {_type(shape)}" + " (always there)" * (field in required)


def _type(shape):
    if "$ref" in shape:
        return re.sub(".*/", "", shape["$ref"])
    if "anyOf" in shape:
        return " | ".join(sorted(map(_type, shape["anyOf"])))
    if shape.get("items"):
        return f"[{_type(shape['items'])}]"
    if shape.get("additionalProperties"):
        return f"{{{_type(shape['additionalProperties'])}}}"
    return "enum" if "enum" in shape else shape.get("type", "any")


SURFACES = {each.__name__: each for each in (library, commands, subjects, shapes)}
