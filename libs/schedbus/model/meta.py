"""What every Kubernetes object has.

A struct is an allow-list: decoding skips each field that it does not name, so what is not
declared in this package cannot reach the bus. Treat decoded objects as read-only.
"""

import re
from datetime import datetime

import msgspec


class Fields(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    """Part of a Kubernetes object, under its own field names."""


class OwnerReference(Fields):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool | None = None
    block_owner_deletion: bool | None = None

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]


class ObjectMeta(Fields):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[OwnerReference, ...] = ()

    @property
    def controller(self) -> OwnerReference | None:
        for owner in self.owner_references:
            if owner.controller:
                return owner
        return None


class Object(Fields):
    """A Kubernetes object. Every field of a subclass needs a default."""

    metadata: ObjectMeta = msgspec.field(default_factory=ObjectMeta)

    @property
    def key(self) -> str:
        return object_key(self.metadata.namespace, self.metadata.name)


class Requirement(Fields):
    key: str = ""
    operator: str = ""
    values: tuple[str, ...] = ()


class LabelSelector(Fields):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()


class Condition(Fields):
    type: str = ""
    status: str = ""
    reason: str = ""
    last_transition_time: datetime | None = None


def is_object_name(name: str) -> bool:
    """Whether a pod, a workload or a namespace could have this name."""
    return re.fullmatch(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?", name) is not None


def object_key(namespace: str, name: str) -> str:
    """`namespace/name`, or the bare name of an object that has no namespace."""
    return f"{namespace}/{name}" if namespace else name


def split_key(key: str) -> tuple[str, str]:
    namespace, _, name = key.rpartition("/")
    return namespace, name
