"""A kind from a list of field paths, for those who would rather not write its struct."""

import keyword
import re
from collections.abc import Iterable
from typing import Any, TypeAlias

import msgspec

from schedbus.kinds.kind import Kind
from schedbus.model.errors import InputError
from schedbus.model.meta import Fields, Object, ObjectMeta
from schedbus.model.resources import Resource

# The steps that follow each step. None keeps the whole value.
_Tree: TypeAlias = dict[str, "_Tree | None"]

_STEP = re.compile(r"[A-Za-z][A-Za-z0-9_-]*(\[\])?")
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|-")
_FROM_METADATA = ("generation", "generateName", "finalizers", "deletionGracePeriodSeconds")


def custom_kind(
    name: str, resource: Resource, *, keep: Iterable[str] = (), annotations: Iterable[str] = ()
) -> Kind[Any]:
    """A kind that keeps the usual metadata, and the fields at paths such as `spec.groups[].size`.

    Attributes are in snake case. A missing value reads as None, and a missing list as empty.
    """
    if isinstance(keep, str) or isinstance(annotations, str):
        raise InputError(f"{name}: keep and annotations are lists of text")
    tree: _Tree = {}
    for path in keep:
        _graft(tree, path)
    fields = []
    if extra := tree.pop("metadata", None):
        meta = _struct(f"{resource.kind}Meta", extra, ObjectMeta)
        fields.append(("metadata", meta, msgspec.field(default_factory=meta)))
    struct = _struct(resource.kind, tree, Object, fields)
    return Kind(name, resource, struct, tuple(annotations))


def _graft(tree: _Tree, path: str) -> None:
    steps = path.split(".")
    if not all(map(_STEP.fullmatch, steps)):
        raise InputError(f"keep: {path[:80]!r} is not a path such as spec.groups[].size")
    if steps[0].removesuffix("[]") == "metadata" and path not in [
        f"metadata.{name}" for name in _FROM_METADATA
    ]:
        raise InputError(
            f"keep: {path[:80]!r}: names, labels and owners are always kept, annotations have a "
            f"list of their own, and the rest of metadata on offer is {', '.join(_FROM_METADATA)}"
        )
    branch: _Tree | None = tree
    for step in steps[:-1]:
        branch = None if branch is None else branch.setdefault(step, {})
    if branch is not None:
        branch[steps[-1]] = None


def _struct(name: str, tree: _Tree, base: type, more: Iterable[Any] = ()) -> Any:
    fields = {each[0]: each for each in more}
    for step, branch in tree.items():
        spelled = step.removesuffix("[]")
        attribute = _WORD_START.sub("_", spelled).lower()
        if keyword.iskeyword(attribute) or hasattr(base, attribute):
            attribute += "_"
        if attribute in fields:
            raise InputError(f"keep: {spelled} is spelled in two ways")
        shape: Any = Any if branch is None else _struct(f"{name}_{attribute}", branch, Fields)
        default: object
        if step.endswith("[]"):
            shape, default = tuple[shape, ...] | None, msgspec.field(name=spelled, default=())
        elif branch is None:
            default = msgspec.field(name=spelled, default=None)
        else:
            shape, default = shape | None, msgspec.field(name=spelled, default_factory=shape)
        fields[attribute] = (attribute, shape, default)
    return msgspec.defstruct(name, list(fields.values()), bases=(base,))
