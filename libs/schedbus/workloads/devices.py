"""The device claims, claim templates and classes that stand in the files beside a workload."""

from collections.abc import Iterable
from typing import TypeVar

from schedbus.kinds.devices import DEVICECLASS, RESOURCECLAIM, RESOURCECLAIMTEMPLATE
from schedbus.model.device_validation import device_faults
from schedbus.model.devices import DeviceClassSpec, DeviceObjects, ResourceClaimSpec
from schedbus.model.errors import InputError
from schedbus.model.pod import PodSpec
from schedbus.model.resources import Resource
from schedbus.workloads.fields import within
from schedbus.workloads.objects import Manifest, Objects, Reference
from schedbus.workloads.templates import read_struct

T = TypeVar("T")


def devices_for(spec: PodSpec, namespace: str, objects: Objects) -> DeviceObjects | None:
    """Those that these pods name, and every class, since one may back an extended resource."""

    def named(resource: Resource, names: Iterable[str]) -> list[Manifest]:
        references = (Reference(resource, namespace, name) for name in names if name)
        return [found for each in references for found in objects.in_files(each)[:1]]

    claims = named(RESOURCECLAIM.resource, (e.resource_claim_name for e in spec.resource_claims))
    templates = named(
        RESOURCECLAIMTEMPLATE.resource,
        (each.resource_claim_template_name for each in spec.resource_claims),
    )
    classes = objects.of_kind(DEVICECLASS.resource.group, DEVICECLASS.resource.kind)
    brought = DeviceObjects(
        claims={each.name: _read(each, ResourceClaimSpec, "spec") for each in claims},
        templates={each.name: _read(each, ResourceClaimSpec, "spec", "spec") for each in templates},
        classes={each.name: _read(each, DeviceClassSpec, "spec") for each in classes},
    )
    if fault := next(device_faults(spec, brought), None):
        raise InputError(fault)
    return None if brought == DeviceObjects() else brought


def _read(manifest: Manifest, struct: type[T], *path: str) -> T:
    field = manifest.body
    with within(f"{manifest.source}: {manifest.title}"):
        if struct is ResourceClaimSpec and manifest.api_version.endswith("/v1beta1"):
            raise InputError("write it as resource.k8s.io/v1: v1beta1 has other fields")
        for key in path:
            field = field[key]
        return read_struct(field, struct)
