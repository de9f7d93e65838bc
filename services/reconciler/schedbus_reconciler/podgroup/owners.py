"""Reading the workloads that own a group's pods."""

from dataclasses import dataclass, field
from typing import Any

from schedbus.control import Context
from schedbus.kinds import REPLICASET, STATEFULSET, Kind
from schedbus.model.meta import Object, OwnerReference, object_key
from schedbus.model.resources import DAEMONSETS, JOBS, REPLICASETS, STATEFULSETS, Resource
from schedbus.model.salvage import from_live
from schedbus.model.workloads import ReplicaSet, StatefulSet


@dataclass(frozen=True)
class _Source:
    resource: Resource
    struct: type[Object] = Object
    cached: Kind[Any] | None = None


_SOURCES = {
    ("apps", "ReplicaSet"): _Source(REPLICASETS, ReplicaSet, REPLICASET),
    ("apps", "StatefulSet"): _Source(STATEFULSETS, StatefulSet, STATEFULSET),
    ("apps", "DaemonSet"): _Source(DAEMONSETS),
    ("batch", "Job"): _Source(JOBS),
}


def is_readable(owner: OwnerReference) -> bool:
    return (owner.group, owner.kind) in _SOURCES


def is_scalable(owner: OwnerReference) -> bool:
    return is_readable(owner) and _SOURCES[owner.group, owner.kind].cached is not None


@dataclass(frozen=True)
class Owners:
    """The owners in one namespace, each fetched at most once. None means that it is gone.

    Any other failure rises: a guess would start a gang that is too small.
    """

    ctx: Context
    namespace: str
    _fetched: dict[str, Object | None] = field(default_factory=dict)

    async def get(self, owner: OwnerReference) -> Object | None:
        kind = _SOURCES[owner.group, owner.kind].cached
        if kind and owner.uid not in self._fetched:
            found: Object | None = await self.ctx.cache.get(kind, self._key(owner))
            if found and found.metadata.uid == owner.uid:
                return found
        return await self.live(owner)

    async def live(self, owner: OwnerReference) -> Object | None:
        if owner.uid not in self._fetched:
            source = _SOURCES[owner.group, owner.kind]
            body = await self.ctx.api.get(source.resource, self._key(owner))
            found = None
            if body and body["metadata"]["uid"] == owner.uid:
                found = from_live(body, source.struct)
            self._fetched[owner.uid] = found
        return self._fetched[owner.uid]

    def _key(self, owner: OwnerReference) -> str:
        return object_key(self.namespace, owner.name)
