"""The scheduling facts of PersistentVolumes, StorageClasses and CSI drivers."""

import hashlib

from msgspec import field

from schedbus.model.meta import Fields, LabelSelector, Object, object_key
from schedbus.model.pod import NodeSelector
from schedbus.model.quantity import Quantity, ResourceList
from schedbus.model.volumes import (
    CLASS_ANNOTATION,
    IN_TREE_DRIVERS,
    InTreeSource,
    PersistentVolumeClaim,
)

DEFAULT_CLASS_ANNOTATIONS = (
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
)

_DIGEST = "digest:"


class CsiSource(Fields):
    driver: str = ""
    volume_handle: str = ""


class ClaimReference(Fields):
    namespace: str = ""
    name: str = ""
    uid: str = ""

    @property
    def key(self) -> str:
        return object_key(self.namespace, self.name)


class VolumeNodeAffinity(Fields):
    required: NodeSelector | None = None


class VolumeSpec(InTreeSource):
    access_modes: tuple[str, ...] = ()
    capacity: ResourceList = {}
    claim_ref: ClaimReference | None = None
    csi: CsiSource | None = None
    node_affinity: VolumeNodeAffinity | None = None
    storage_class_name: str = ""
    volume_attributes_class_name: str = ""
    volume_mode: str = ""


class VolumeStatus(Fields):
    phase: str = ""


class PersistentVolume(Object):
    spec: VolumeSpec = field(default_factory=VolumeSpec)
    status: VolumeStatus = field(default_factory=VolumeStatus)

    @property
    def class_name(self) -> str:
        return self.metadata.annotations.get(CLASS_ANNOTATION, self.spec.storage_class_name)


class TopologyRequirement(Fields):
    key: str = ""
    values: tuple[str, ...] = ()


class TopologyTerm(Fields):
    match_label_expressions: tuple[TopologyRequirement, ...] = ()


class StorageClass(Object):
    provisioner: str = ""
    volume_binding_mode: str = ""
    allowed_topologies: tuple[TopologyTerm, ...] = ()

    @property
    def is_default(self) -> bool:
        return "true" in map(self.metadata.annotations.get, DEFAULT_CLASS_ANNOTATIONS)

    @property
    def waits_for_pod(self) -> bool:
        return self.volume_binding_mode == "WaitForFirstConsumer"

    @property
    def driver(self) -> str:
        return IN_TREE_DRIVERS.get(self.provisioner, self.provisioner)

    @property
    def provisions(self) -> bool:
        return self.provisioner not in ("", "kubernetes.io/no-provisioner")


class DriverSpec(Fields):
    storage_capacity: bool = False
    prevent_pod_scheduling_if_missing: bool = False


class CSIDriver(Object):
    spec: DriverSpec = field(default_factory=DriverSpec)


class VolumeLimit(Fields):
    count: int | None = None


class NodeDriver(Fields):
    name: str = ""
    topology_keys: tuple[str, ...] | None = None
    allocatable: VolumeLimit | None = None


class CSINodeSpec(Fields):
    drivers: tuple[NodeDriver, ...] | None = None


class CSINode(Object):
    spec: CSINodeSpec = field(default_factory=CSINodeSpec)


class CSIStorageCapacity(Object):
    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: Quantity | None = None
    maximum_volume_size: Quantity | None = None


class AttachmentSource(Fields):
    persistent_volume_name: str = ""


class AttachmentSpec(Fields):
    attacher: str = ""
    node_name: str = ""
    source: AttachmentSource = field(default_factory=AttachmentSource)


class VolumeAttachment(Object):
    spec: AttachmentSpec = field(default_factory=AttachmentSpec)


class ClaimTemplates(Fields):
    """A StatefulSet's `volumeClaimTemplates`: each pod has claims `<template>-<set>-<ordinal>`."""

    set_name: str = ""
    first_ordinal: int = 0
    templates: tuple[PersistentVolumeClaim, ...] = ()


class Storage(Fields):
    """What a workload's files say of its volumes, beyond the pod template."""

    stateful_set: ClaimTemplates | None = None
    claims: tuple[PersistentVolumeClaim, ...] = ()
    """Each counts as about to be created, unless the cluster has one of its name."""
    volumes: tuple[PersistentVolume, ...] = ()
    """Likewise."""
    classes: tuple[StorageClass, ...] = ()
    """Each replaces the cluster's class of its name."""


def handle_digest(handle: str) -> str:
    """Stands for a volume's handle, which is only compared, and may hold paths and accounts."""
    if handle.startswith(_DIGEST):
        return handle
    return _DIGEST + hashlib.blake2b(handle.encode(), digest_size=12).hexdigest()
