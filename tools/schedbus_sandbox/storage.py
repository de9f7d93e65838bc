"""Terse builders of claims, volumes and classes. Other keywords go into the object's spec."""

from collections.abc import Mapping, Sequence
from typing import Any

from schedbus.model.volumes import BIND_COMPLETED
from schedbus_sandbox.manifests import Manifest, Strings, manifest

STORAGE = "storage.k8s.io/v1"
DRIVER = "disk.example.com"


def storage_class(name: str, provisioner: str = DRIVER, **fields: Any) -> Manifest:
    fields = {"volumeBindingMode": "WaitForFirstConsumer"} | fields
    return manifest(STORAGE, "StorageClass", name, provisioner=provisioner, **fields)


def claim_spec(size: str = "1Gi", of: str | None = None, **spec: Any) -> Manifest:
    """`of` is its class."""
    asks = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    return asks | ({} if of is None else {"storageClassName": of}) | spec


def claim(
    name: str,
    size: str = "1Gi",
    of: str | None = None,
    *,
    namespace: str = "default",
    annotations: Strings | None = None,
    **spec: Any,
) -> Manifest:
    asks = claim_spec(size, of, **spec)
    return manifest("v1", "PersistentVolumeClaim", name, namespace, None, annotations, spec=asks)


def volume(
    name: str,
    size: str = "1Gi",
    of: str = "",
    *,
    on: Mapping[str, Sequence[str]] | None = None,
    labels: Strings | None = None,
    driver: str | None = DRIVER,
    **spec: Any,
) -> Manifest:
    """`on` has the values that its nodes' labels may have."""
    has: Manifest = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": size}}
    if driver:
        has["csi"] = {"driver": driver, "volumeHandle": f"handle-of-{name}"}
    if on:
        tests = [{"key": key, "operator": "In", "values": list(on[key])} for key in on]
        has["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": tests}]}}
    has |= {"storageClassName": of} | spec
    return manifest("v1", "PersistentVolume", name, labels=labels, spec=has)


def bound(pvc: Manifest, pv: Manifest) -> list[Manifest]:
    """Join the two, as the volume controller would."""
    meta = pvc["metadata"]
    meta.setdefault("annotations", {})[BIND_COMPLETED] = "yes"
    pvc["spec"]["volumeName"] = pv["metadata"]["name"]
    pv["spec"]["claimRef"] = {"namespace": meta["namespace"], "name": meta["name"]}
    return [each | {"status": {"phase": "Bound"}} for each in (pv, pvc)]


def mounting(claim_name: str) -> Manifest:
    """A pod's volume for a claim."""
    return {"name": claim_name, "persistentVolumeClaim": {"claimName": claim_name}}
