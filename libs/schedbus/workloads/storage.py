"""A StatefulSet's claim templates, and the claims, volumes and classes beside a workload."""

from typing import TypeVar

from schedbus.kinds import Kind
from schedbus.kinds.storage import PV, PVC, STORAGECLASS
from schedbus.model.errors import InputError
from schedbus.model.meta import Object, ObjectMeta
from schedbus.model.pod import PodSpec
from schedbus.model.storage import ClaimTemplates, Storage
from schedbus.model.volume_validation import storage_faults
from schedbus.model.volumes import PersistentVolumeClaim, claim_template, split_ordinal
from schedbus.workloads.fields import Field, within
from schedbus.workloads.objects import Manifest, Objects
from schedbus.workloads.templates import read_struct

T = TypeVar("T", bound=Object)


def claim_templates(manifest: Manifest) -> ClaimTemplates | None:
    spec = manifest.body["spec"]
    claims = [
        read_struct(each, PersistentVolumeClaim) for each in spec["volumeClaimTemplates"].elements()
    ]
    templates = tuple(claim_template(each, each.metadata.name) for each in claims)
    start = spec["ordinals"]["start"].count(0)
    return ClaimTemplates(manifest.name, start, templates) if templates else None


def without_replaced_volumes(template: Field, owner: ClaimTemplates) -> Field:
    """A claim template takes the place of the pod's volume of that name."""
    names = {each.metadata.name for each in owner.templates}
    volumes = template["spec"]["volumes"].elements()
    kept = [each.value for each in volumes if each["name"].text() not in names]
    if len(kept) == len(volumes):
        return template
    spec = template["spec"].value | {"volumes": kept}
    return Field(template.value | {"spec": spec}, template.path)


def storage_for(
    spec: PodSpec, owner: ClaimTemplates | None, namespace: str, objects: Objects
) -> Storage | None:
    """The claims that these pods name and, if they have any claim, the volumes and classes."""
    names = {each.claim_name("") for each in spec.volumes if each.persistent_volume_claim}
    templates = [e.ephemeral.volume_claim_template for e in spec.volumes if e.ephemeral]
    templates += owner.templates if owner else ()
    stems = {f"{each.metadata.name}-{owner.set_name}" for each in owner.templates} if owner else ()
    claims = tuple(
        _planned_claim(each)
        for each in _manifests(PVC, objects)
        if each.namespace == namespace
        and (each.name in names or (split_ordinal(each.name) or ("",))[0] in stems)
    )
    storage = Storage(owner, claims)
    if names or templates:
        storage.classes = tuple(_read(STORAGECLASS, e) for e in _manifests(STORAGECLASS, objects))
        storage.volumes = tuple(_read(PV, each) for each in _manifests(PV, objects))
    if fault := next(storage_faults(spec.volumes, storage), None):
        raise InputError(fault)
    return None if storage == Storage() else storage


def _manifests(kind: Kind[T], objects: Objects) -> list[Manifest]:
    return objects.of_kind(kind.resource.group, kind.resource.kind)


def _planned_claim(manifest: Manifest) -> PersistentVolumeClaim:
    return claim_template(_read(PVC, manifest), manifest.name)


def _read(kind: Kind[T], manifest: Manifest) -> T:
    """Trimmed as the watcher would, and without the status that creating it would drop."""
    with within(f"{manifest.source}: {manifest.title}"):
        obj = read_struct(Field(manifest.body.value | {"status": None}), kind.struct)
    meta = obj.metadata
    annotations = {key: text for key, text in meta.annotations.items() if key in kind.annotations}
    obj.metadata = ObjectMeta(name=meta.name, labels=meta.labels, annotations=annotations)
    if kind.trim:
        kind.trim(obj)
    return obj
