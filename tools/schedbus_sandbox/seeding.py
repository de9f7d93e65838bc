"""Put manifests on an API server."""

import contextlib
from collections.abc import Iterator

from schedbus.kube import Api, ApiError
from schedbus.model.meta import object_key
from schedbus.model.resources import NAMESPACES, Resource
from schedbus_sandbox.manifests import Manifest, namespace


def locate(manifest: Manifest) -> tuple[Resource, str]:
    """An object's resource and key."""
    kind, metadata = manifest["kind"], manifest["metadata"]
    name = kind.lower()
    plural = (
        name[:-1] + "ies" if name.endswith("y") else name + ("es" if name.endswith("s") else "s")
    )
    scope = metadata.get("namespace", "")
    resource = Resource(manifest["apiVersion"], kind, plural, namespaced=bool(scope))
    return resource, object_key(scope, metadata["name"])


async def create(api: Api, manifest: Manifest) -> Manifest:
    """Create an object, its namespace if need be, and then its status if it has one."""
    resource, key = locate(manifest)
    try:
        created = await api.create(resource, manifest)
    except ApiError as error:
        if error.status != 404 or not resource.namespaced:
            raise
        with tolerating(409):
            await api.create(NAMESPACES, namespace(manifest["metadata"]["namespace"]))
        created = await api.create(resource, manifest)
    # A node and a PodGroup take their status at creation; the others ignore it there.
    if "status" in manifest and resource.kind not in ("Node", "PodGroup"):
        return await api.patch(resource, key, {"status": manifest["status"]}, "status")
    return created


@contextlib.contextmanager
def tolerating(*statuses: int) -> Iterator[None]:
    """Pass over these answers of the API server."""
    try:
        yield
    except ApiError as error:
        if error.status not in statuses:
            raise
