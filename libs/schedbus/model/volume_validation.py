"""What the API server would refuse in claims and volumes. Each fault reads `place: complaint`."""

from collections.abc import Iterator, Sequence

from schedbus.model.meta import is_object_name
from schedbus.model.quantity import QuantityError, ResourceList, nanos
from schedbus.model.storage import Storage
from schedbus.model.volumes import ClaimSpec, Volume

_ACCESS_MODES = ("ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod")
_BINDING_MODES = ("Immediate", "WaitForFirstConsumer")


def storage_faults(volumes: Sequence[Volume], storage: Storage) -> Iterator[str]:
    for volume in volumes:
        if volume.ephemeral:
            spec = volume.ephemeral.volume_claim_template.spec
            yield from _claim_faults(f"the ephemeral volume {volume.name[:63]}", spec)
        elif volume.persistent_volume_claim and not is_object_name(volume.claim_name("")):
            yield "persistentVolumeClaim.claimName: must be the name of a claim"
    for template in storage.stateful_set.templates if storage.stateful_set else ():
        if not is_object_name(template.metadata.name):
            yield "volumeClaimTemplates: each needs a metadata.name"
        yield from _claim_faults(f"the claim template {template.metadata.name}", template.spec)
    for claim in storage.claims:
        yield from _claim_faults(f"the claim {claim.key[:253]}", claim.spec)
    for each in storage.volumes:
        yield from _size_faults(f"the volume {each.key[:253]}: spec.capacity", each.spec.capacity)
    for storage_class in storage.classes:
        place = f"the class {storage_class.key[:253]}"
        if not storage_class.provisioner:
            yield f"{place}: needs a provisioner"
        if storage_class.volume_binding_mode not in ("", *_BINDING_MODES):
            yield f"{place}: volumeBindingMode: must be {' or '.join(_BINDING_MODES)}"


def _claim_faults(place: str, spec: ClaimSpec) -> Iterator[str]:
    yield from _size_faults(f"{place}: spec.resources.requests", spec.resources.requests)
    modes = set(spec.access_modes)
    if not modes or not modes <= set(_ACCESS_MODES):
        yield f"{place}: spec.accessModes: must list some of {', '.join(_ACCESS_MODES)}"
    elif "ReadWriteOncePod" in modes and len(modes) > 1:
        yield f"{place}: spec.accessModes: ReadWriteOncePod goes with no other mode"
    if spec.volume_mode not in ("", "Filesystem", "Block"):
        yield f"{place}: spec.volumeMode: must be Filesystem or Block"


def _size_faults(path: str, resources: ResourceList) -> Iterator[str]:
    try:
        sizes = {name: nanos(quantity) for name, quantity in resources.items()}
    except QuantityError as error:
        yield f"{path}: {error}"
    else:
        if sizes.get("storage", 0) <= 0:
            yield f"{path}.storage: must be a size above 0, such as 10Gi"
