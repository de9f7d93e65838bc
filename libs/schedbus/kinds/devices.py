"""The kinds of dynamic resource allocation."""

from schedbus.kinds.kind import Index, Kind
from schedbus.model import devices
from schedbus.model.resources import Resource


def _resource(kind: str, plural: str, *older: str, namespaced: bool = False) -> Resource:
    # v1beta1 has other fields, so it is not among the versions.
    return Resource("resource.k8s.io/v1", kind, plural, namespaced, ("v1beta2", *older))


def _slice_nodes(piece: devices.ResourceSlice) -> set[str]:
    return {piece.spec.node_name, *(each.node_name for each in piece.spec.devices)} - {""}


def _claim_nodes(claim: devices.ResourceClaim) -> set[str]:
    """The scheduler ties a claim on a node's own devices to that node's name."""
    selector = claim.status.allocation and claim.status.allocation.node_selector
    terms = selector.node_selector_terms if selector else ()
    return {name for term in terms for each in term.match_fields for name in each.values}


def _claim_essentials(claim: devices.ResourceClaim, stub: devices.ResourceClaim) -> None:
    stub.status = claim.status


RESOURCESLICE = Kind(
    "resourceslice",
    _resource("ResourceSlice", "resourceslices"),
    devices.ResourceSlice,
    indexes=(Index("node", _slice_nodes), Index("pool", lambda piece: [piece.pool])),
)
RESOURCECLAIM = Kind(
    "resourceclaim",
    _resource("ResourceClaim", "resourceclaims", namespaced=True),
    devices.ResourceClaim,
    annotations=(devices.POD_CLAIM_NAME,),
    essentials=_claim_essentials,
    indexes=(
        Index("consumer", lambda claim: claim.pods),
        Index("owner", lambda claim: [each.uid for each in claim.metadata.owner_references]),
        Index("node", _claim_nodes),
        Index("pool", lambda claim: {(each.driver, each.pool) for each in claim.held}),
    ),
)
RESOURCECLAIMTEMPLATE = Kind(
    "resourceclaimtemplate",
    _resource("ResourceClaimTemplate", "resourceclaimtemplates", namespaced=True),
    devices.ResourceClaimTemplate,
)
DEVICECLASS = Kind("deviceclass", _resource("DeviceClass", "deviceclasses"), devices.DeviceClass)
DEVICETAINTRULE = Kind(
    "devicetaintrule",
    _resource("DeviceTaintRule", "devicetaintrules", "v1alpha3"),
    devices.DeviceTaintRule,
)
