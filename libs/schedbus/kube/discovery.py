"""Whether the API server serves a resource, and in which version.

A 404 does not tell: a gateway may send one, in the very words of the API server. A discovery
document that arrives whole, and leaves the resource out, does.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Literal, TypeVar

import msgspec

from schedbus.kube.errors import UnreachableError
from schedbus.model.errors import UNREADABLE, UnavailableError
from schedbus.model.meta import Fields
from schedbus.model.resources import Resource

if TYPE_CHECKING:
    from schedbus.kube.api import Api

T = TypeVar("T")


class UnknownVersionError(UnavailableError):
    """The cluster has the resource, but in no version whose fields we know."""


class _Version(Fields):
    version: str


class _Group(Fields):
    name: str
    versions: tuple[_Version, ...]


class _Groups(Fields):
    kind: Literal["APIGroupList"]
    groups: tuple[_Group, ...]


class _Named(Fields):
    name: str


class _Resources(Fields):
    kind: Literal["APIResourceList"]
    resources: tuple[_Named, ...] | None


async def discover(api: "Api", resource: Resource) -> Resource | None:
    """The resource in the best version that is served, or None if the cluster lacks it."""
    if not resource.group:
        return resource  # Every cluster has the core group.
    groups = (await _get(api, "/apis", _Groups)).groups
    served = [v.version for each in groups if each.name == resource.group for v in each.versions]
    known = [resource.api_version.rpartition("/")[2], *resource.other_versions]
    for version in dict.fromkeys(each for each in known + served if each in served):
        api_version = f"{resource.group}/{version}"
        listed = (await _get(api, f"/apis/{api_version}", _Resources)).resources
        if _Named(resource.plural) in (listed or ()):
            if version not in known:
                raise UnknownVersionError(
                    f"the API server has {resource.plural} as {api_version}, "
                    f"and schedbus reads only {', '.join(known)}"
                )
            return replace(resource, api_version=api_version)
    return None


async def _get(api: "Api", path: str, document: type[T]) -> T:
    async with api.stream("GET", path) as body:
        data = await body.read()
    try:
        return msgspec.json.decode(data, type=document)
    except UNREADABLE:
        raise UnreachableError(f"GET {path}: the answer is not a discovery document") from None
