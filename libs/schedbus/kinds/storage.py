"""The kinds that decide where a pod's volumes can be had."""

from schedbus.kinds.kind import Index, Kind
from schedbus.model import storage, volumes
from schedbus.model.resources import Resource

_STORAGE = "storage.k8s.io/v1"


def _trim_volume(volume: storage.PersistentVolume) -> None:
    if csi := volume.spec.csi:
        csi.volume_handle = storage.handle_digest(csi.volume_handle)


def _unclaimed_class(volume: storage.PersistentVolume) -> list[str]:
    return [] if volume.spec.claim_ref else [volume.class_name]


def _claim_key(volume: storage.PersistentVolume) -> list[str]:
    return [volume.spec.claim_ref.key] if volume.spec.claim_ref else []


def _topology_values(capacity: storage.CSIStorageCapacity) -> set[str]:
    return set(capacity.node_topology.match_labels.values()) if capacity.node_topology else set()


def _stems(claim_keys: list[str]) -> list[str]:
    """Without their ordinals, which finds the claims of a StatefulSet."""
    return [stem for stem, _ in filter(None, map(volumes.split_ordinal, claim_keys))]


PVC = Kind(
    "pvc",
    Resource("v1", "PersistentVolumeClaim", "persistentvolumeclaims"),
    volumes.PersistentVolumeClaim,
    annotations=(volumes.CLASS_ANNOTATION, volumes.SELECTED_NODE, volumes.BIND_COMPLETED),
    indexes=(Index("stem", lambda claim: _stems([claim.key])),),
)
PV = Kind(
    "pv",
    Resource("v1", "PersistentVolume", "persistentvolumes", namespaced=False),
    storage.PersistentVolume,
    annotations=(volumes.CLASS_ANNOTATION,),
    trim=_trim_volume,
    indexes=(
        Index("unclaimed", _unclaimed_class),
        Index("claim", _claim_key),
        Index("stem", lambda volume: _stems(_claim_key(volume))),
    ),
)
STORAGECLASS = Kind(
    "storageclass",
    Resource(_STORAGE, "StorageClass", "storageclasses", namespaced=False),
    storage.StorageClass,
    annotations=storage.DEFAULT_CLASS_ANNOTATIONS,
)
CSIDRIVER = Kind(
    "csidriver", Resource(_STORAGE, "CSIDriver", "csidrivers", namespaced=False), storage.CSIDriver
)
CSINODE = Kind(
    "csinode", Resource(_STORAGE, "CSINode", "csinodes", namespaced=False), storage.CSINode
)
CSISTORAGECAPACITY = Kind(
    "csistoragecapacity",
    Resource(_STORAGE, "CSIStorageCapacity", "csistoragecapacities"),
    storage.CSIStorageCapacity,
    indexes=(
        Index("class", lambda each: [each.storage_class_name]),
        Index("value", _topology_values),
    ),
)
VOLUMEATTACHMENT = Kind(
    "volumeattachment",
    Resource(_STORAGE, "VolumeAttachment", "volumeattachments", namespaced=False),
    storage.VolumeAttachment,
    indexes=(Index("attacher", lambda each: [each.spec.attacher]),),
)
