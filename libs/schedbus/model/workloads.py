"""The owners whose scale decides whether their PodGroup should exist."""

from msgspec import field

from schedbus.model.meta import Fields, Object

REVISION_LABEL = "controller-revision-hash"


class ScaleSpec(Fields):
    replicas: int | None = None


class ReplicaSet(Object):
    spec: ScaleSpec = field(default_factory=ScaleSpec)


class StatefulSetStatus(Fields):
    update_revision: str = ""


class StatefulSet(Object):
    spec: ScaleSpec = field(default_factory=ScaleSpec)
    status: StatefulSetStatus = field(default_factory=StatefulSetStatus)
