"""Empty a cluster between tests, far quicker than starting another."""

import time
from collections.abc import Sequence

from schedbus_sandbox.kubernetes_servers import ApiServer
from schedbus_sandbox.manifests import Manifest
from schedbus_sandbox.session import RefusedError, Session

# Owners come before what they own, so that a running controller cannot make it again.
_COLLECTIONS = [
    ("/apis/apps/v1", "deployments"),
    ("/apis/apps/v1", "replicasets"),
    ("/apis/apps/v1", "statefulsets"),
    ("/apis/apps/v1", "daemonsets"),
    ("/apis/apps/v1", "controllerrevisions"),
    ("/apis/batch/v1", "jobs"),
    ("/apis/apps.kruise.io/v1beta1", "broadcastjobs"),
    ("/api/v1", "pods"),
    ("/api/v1", "nodes"),
    ("/api/v1", "persistentvolumeclaims"),
    ("/api/v1", "persistentvolumes"),
    ("/apis/storage.k8s.io/v1", "storageclasses"),
    ("/apis/storage.k8s.io/v1", "csidrivers"),
    ("/apis/storage.k8s.io/v1", "csinodes"),
    ("/apis/storage.k8s.io/v1", "csistoragecapacities"),
    ("/apis/storage.k8s.io/v1", "volumeattachments"),
    ("/apis/resource.k8s.io/v1", "resourceclaims"),
    ("/apis/resource.k8s.io/v1", "resourceclaimtemplates"),
    ("/apis/resource.k8s.io/v1", "resourceslices"),
    ("/apis/resource.k8s.io/v1", "deviceclasses"),
    ("/api/v1", "resourcequotas"),
    ("/api/v1", "limitranges"),
    ("/apis/policy/v1", "poddisruptionbudgets"),
    ("/apis/node.k8s.io/v1", "runtimeclasses"),
    ("/apis/coordination.k8s.io/v1/namespaces/default", "leases"),
    ("/api/v1", "events"),
    ("/apis/scheduling.volcano.sh/v1beta1", "podgroups"),
    ("/apis/topology.node.k8s.io/v1alpha2", "noderesourcetopologies"),
    ("/apis/slo.koordinator.sh/v1alpha1", "nodemetrics"),
    ("/api/v1/namespaces/koordinator-system", "configmaps"),
]
_AT_ONCE = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}


def wipe(apiserver: ApiServer, crds: Sequence[Manifest] = ()) -> None:
    """Delete workloads, nodes and the objects of `crds`. Namespaces and RBAC stay."""
    collections = [*map(_collection_of, crds), *_COLLECTIONS]
    deadline = None
    with apiserver.session() as session:
        while left := [plural for base, plural in collections if _delete(session, base, plural)]:
            deadline = deadline or time.monotonic() + 120  # The first pass may have much to delete.
            assert time.monotonic() < deadline, f"something keeps making {left}"


def _collection_of(crd: Manifest) -> tuple[str, str]:
    spec = crd["spec"]
    version = next(each["name"] for each in spec["versions"] if each["served"])
    return f"/apis/{spec['group']}/{version}", spec["names"]["plural"]


def _delete(session: Session, base: str, plural: str) -> bool:
    """Delete a collection in every namespace. Returns whether there was anything to delete."""
    try:
        found = [item["metadata"] for item in session.request("GET", f"{base}/{plural}")["items"]]
    except RefusedError as error:
        if error.status == 404:
            return False  # A test has removed this CRD.
        raise

    def collection(meta: Manifest) -> str:
        scoped = "namespace" in meta and "/namespaces/" not in base
        return f"{base}/namespaces/{meta['namespace']}/{plural}" if scoped else f"{base}/{plural}"

    for meta in found:
        if meta.get("finalizers"):
            _release(session, f"{collection(meta)}/{meta['name']}")
    for path in {collection(meta) for meta in found}:
        session.request("DELETE", path, _AT_ONCE)
    return bool(found)


def _release(session: Session, path: str) -> None:
    try:
        held = session.request("GET", path)
        held["metadata"]["finalizers"] = []
        session.request("PUT", path, held)
    except RefusedError as error:
        # A controller got there first; the next round looks again.
        if error.status not in (404, 409):
            raise
