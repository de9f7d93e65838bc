"""What to change in a group that exists. Volcano's scheduler and people write to it too."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from schedbus.model.quantity import Quantity, QuantityError, nanos
from schedbus.model.volcano import PodGroup
from schedbus_reconciler.podgroup.derive import INHERITED_PREFIX, POD_LABELS

Path = tuple[str, ...]
Edits = dict[Path, tuple[Any, Any]]
"""The value before and after, by field. None stands for a field that is absent."""

# We take over from Volcano's controller, so what it derived is ours to keep up.
_MANAGERS = ("schedbus", "vc-controller-manager")

_MIN_MEMBER = ("spec", "minMember")
_MIN_RESOURCES = ("spec", "minResources")
_QUEUE = ("spec", "queue")
_MODE = ("spec", "networkTopology", "mode")


@dataclass(frozen=True)
class Authorship:
    """Which fields of a live group we set, by the API server's own record."""

    managed_fields: list[dict[str, Any]]

    def is_ours(self, path: Path) -> bool:
        return any(
            entry.get("manager") in _MANAGERS and _lists(entry.get("fieldsV1", {}), path)
            for entry in self.managed_fields
        )


def edits(actual: PodGroup, wanted: PodGroup, is_ours: Callable[[Path], bool]) -> Edits:
    """Set what we derive. Remove a field, or move a group to another queue, only if we set it."""
    have, want = derived_fields(actual), derived_fields(wanted)
    found: Edits = {}
    for path in {**have, **want}:
        old, new = have.get(path), want.get(path)
        if path[:2] == _MIN_RESOURCES:
            allowed = not _same_amount(old, new)
        elif path == _QUEUE:
            # With no queue named, the API server or a webhook picks one.
            allowed = new is not None and (old is None or is_ours(path))
        else:
            allowed = new is not None or is_ours(path)
        if old != new and allowed:
            found[path] = (old, new)
    return found


def may_differ(cached: PodGroup, wanted: PodGroup) -> bool:
    """Only the live group says who set a field, so the cached one can only rule a change out."""
    return bool(edits(cached, wanted, lambda _: True))


def merge_patch(changes: Edits) -> dict[str, Any]:
    patch: dict[str, Any] = {}
    for (*parents, name), (_, new) in changes.items():
        inner = patch
        for parent in parents:
            inner = inner.setdefault(parent, {})
        inner[name] = new
    if _MODE in changes and changes[_MODE][1] is None:
        patch["spec"]["networkTopology"] = None  # Or the CRD would default the mode again.
    return patch


def derived_fields(group: PodGroup) -> dict[Path, Any]:
    """Each field of a group that could have come from a pod or its owners."""
    meta = group.metadata
    spec = msgspec.structs.replace(group.spec, min_task_member={})
    fields = dict(_leaves(("spec",), msgspec.to_builtins(spec)))
    # Volcano's scheduler drops a zero whenever it writes the group back.
    fields.setdefault(_MIN_MEMBER, 0)
    for name in POD_LABELS:
        if name in meta.labels:
            fields["metadata", "labels", name] = meta.labels[name]
    for name, value in meta.annotations.items():
        if name.startswith(INHERITED_PREFIX):
            fields["metadata", "annotations", name] = value
    return fields


def _leaves(path: Path, value: object) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves((*path, name), inner)
    else:
        yield path, value


def _lists(fields: dict[str, Any], path: Path) -> bool:
    for name in path:
        if f"f:{name}" not in fields:
            return False
        fields = fields[f"f:{name}"]
    return True


def _same_amount(old: Quantity | None, new: Quantity | None) -> bool:
    with suppress(QuantityError):
        return old is not None and new is not None and nanos(old) == nanos(new)
    return False
