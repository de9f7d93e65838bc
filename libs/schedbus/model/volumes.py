"""The volumes of a pod that bear on where it can run: claims, and disks that it names itself."""

import re

from msgspec import field

from schedbus.model.meta import Fields, LabelSelector, Object
from schedbus.model.quantity import ResourceList

CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
BIND_COMPLETED = "pv.kubernetes.io/bind-completed"

IN_TREE_DRIVERS = {
    "kubernetes.io/aws-ebs": "ebs.csi.aws.com",
    "kubernetes.io/gce-pd": "pd.csi.storage.gke.io",
    "kubernetes.io/azure-disk": "disk.csi.azure.com",
    "kubernetes.io/cinder": "cinder.csi.openstack.org",
}
"""By the name of a former built-in provisioner, the CSI driver that has taken over its disks."""


class VolumeResources(Fields):
    requests: ResourceList = {}


class ClaimSpec(Fields):
    access_modes: tuple[str, ...] = ()
    resources: VolumeResources = field(default_factory=VolumeResources)
    selector: LabelSelector | None = None
    storage_class_name: str | None = None
    """None asks for the default class, and empty text for no class."""
    volume_attributes_class_name: str = ""
    volume_mode: str = ""
    volume_name: str = ""


class ClaimStatus(Fields):
    phase: str = ""


class PersistentVolumeClaim(Object):
    """Also the template of one."""

    spec: ClaimSpec = field(default_factory=ClaimSpec)
    status: ClaimStatus = field(default_factory=ClaimStatus)

    @property
    def class_name(self) -> str | None:
        return self.metadata.annotations.get(CLASS_ANNOTATION, self.spec.storage_class_name)

    @property
    def is_bound(self) -> bool:
        return bool(self.spec.volume_name) and BIND_COMPLETED in self.metadata.annotations


class ClaimSource(Fields):
    claim_name: str = ""


class EphemeralSource(Fields):
    volume_claim_template: PersistentVolumeClaim = field(default_factory=PersistentVolumeClaim)


class CloudDisk(Fields):
    volume_id: str = field(default="", name="volumeID")


class GceDisk(Fields):
    pd_name: str = ""
    read_only: bool = False


class AzureDisk(Fields):
    disk_uri: str = field(default="", name="diskURI")


class IscsiDisk(Fields):
    iqn: str = ""
    read_only: bool = False


class RbdImage(Fields):
    monitors: tuple[str, ...] = ()
    pool: str = ""
    image: str = ""
    read_only: bool = False


class InTreeSource(Fields):
    """The cloud disks that a pod or a PersistentVolume can name without a CSI driver."""

    aws_elastic_block_store: CloudDisk | None = None
    gce_persistent_disk: GceDisk | None = None
    azure_disk: AzureDisk | None = None
    cinder: CloudDisk | None = None

    @property
    def in_tree_disk(self) -> tuple[str, str] | None:
        """The CSI driver that attaches it, and that driver's handle for it."""
        if disk := self.aws_elastic_block_store:
            provisioner, handle = "aws-ebs", disk.volume_id.rpartition("/")[2]
        elif self.gce_persistent_disk:
            provisioner, handle = "gce-pd", self.gce_persistent_disk.pd_name
        elif self.azure_disk:
            provisioner, handle = "azure-disk", self.azure_disk.disk_uri
        elif self.cinder:
            provisioner, handle = "cinder", self.cinder.volume_id
        else:
            return None
        return IN_TREE_DRIVERS[f"kubernetes.io/{provisioner}"], handle


class Volume(InTreeSource):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: EphemeralSource | None = None
    iscsi: IscsiDisk | None = None
    rbd: RbdImage | None = None

    @property
    def is_claim(self) -> bool:
        return bool(self.ephemeral or self.persistent_volume_claim)

    def claim_name(self, pod_name: str) -> str:
        """Empty for a volume that is no claim."""
        if self.ephemeral:
            return f"{pod_name}-{self.name}"
        return self.persistent_volume_claim.claim_name if self.persistent_volume_claim else ""


def split_ordinal(name: str) -> tuple[str, int] | None:
    """`data-db-3` as `data-db` and 3."""
    match = re.fullmatch(r"(.+)-(0|[1-9][0-9]{0,8})", name)
    return (match[1], int(match[2])) if match else None


def scheduling_volumes(volumes: tuple[Volume, ...]) -> tuple[Volume, ...]:
    """Trim, in place, to what the scheduler looks at.

    A volume is often named after its Secret, so its name stays only as part of a claim's name.
    """
    kept = []
    for volume in volumes:
        if volume.ephemeral:
            template = volume.ephemeral.volume_claim_template
            volume.ephemeral.volume_claim_template = claim_template(template)
        elif volume.persistent_volume_claim or volume.in_tree_disk or volume.iscsi or volume.rbd:
            volume.name = ""
        else:
            continue
        kept.append(volume)
    return tuple(kept)


def claim_template(claim: PersistentVolumeClaim, name: str = "") -> PersistentVolumeClaim:
    """What a claim asks for, with its class in the spec and no other metadata than `name`."""
    template = PersistentVolumeClaim(spec=claim.spec)
    template.metadata.name, template.spec.storage_class_name = name, claim.class_name
    return template
