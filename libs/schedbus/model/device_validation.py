"""What the API server would refuse in claims, where going on would give a misleading answer."""

from collections.abc import Iterator, Sequence

from schedbus.model.devices import (
    MAX_DEVICES,
    DeviceDemand,
    DeviceObjects,
    DeviceSelector,
    ResourceClaimSpec,
)
from schedbus.model.pod import PodSpec
from schedbus.model.quantity import QuantityError, nanos

_MAX_ALTERNATIVES = 8
_MAX_EXPRESSION = 10 * 1024
_MAX_NAME = 253


def device_faults(spec: PodSpec, brought: DeviceObjects) -> Iterator[str]:
    """Of a pod's references to claims, and of the objects that come with it."""
    for at, each in enumerate(spec.resource_claims):
        claim, template = each.resource_claim_name, each.resource_claim_template_name
        if bool(claim) == bool(template) or len(claim + template) > _MAX_NAME:
            yield f"resourceClaims[{at}]: needs a resourceClaimName or a resourceClaimTemplateName"
    yield from _name_faults("resourceClaims", [each.name for each in spec.resource_claims])
    kinds = {"ResourceClaim": brought.claims, "ResourceClaimTemplate": brought.templates}
    for kind, claims in kinds.items():
        for name, claim_spec in claims.items():
            yield from (f"{kind} {name[:_MAX_NAME]}: {each}" for each in claim_faults(claim_spec))
    for name, class_spec in brought.classes.items():
        yield from _selector_faults(f"DeviceClass {name[:_MAX_NAME]}: spec", class_spec.selectors)


def claim_faults(spec: ResourceClaimSpec) -> Iterator[str]:
    """Each reads `path: complaint`, with the path starting at the claim's spec."""
    requests, constraints = spec.devices.requests, spec.devices.constraints
    if max(len(requests), len(constraints)) > MAX_DEVICES:
        yield f"devices: may have at most {MAX_DEVICES} requests, and as many constraints"
    yield from _name_faults("devices.requests", [each.name for each in requests])
    for at, request in enumerate(requests):
        path, alternatives = f"devices.requests[{at}]", request.first_available
        if bool(request.exactly) == bool(alternatives) or len(alternatives) > _MAX_ALTERNATIVES:
            yield f"{path}: needs `exactly`, or else up to {_MAX_ALTERNATIVES} in `firstAvailable`"
        yield from _name_faults(f"{path}.firstAvailable", [each.name for each in alternatives])
        if request.exactly:
            yield from _demand_faults(f"{path}.exactly", request.exactly)
        for index, each in enumerate(alternatives):
            yield from _demand_faults(f"{path}.firstAvailable[{index}]", each)
    names = {name for each in requests for name in (each.name, *each.alternatives)}
    for at, constraint in enumerate(constraints):
        attributes = [*filter(None, (constraint.match_attribute, constraint.distinct_attribute))]
        if len(attributes) != 1 or "/" not in attributes[0] or len(attributes[0]) > _MAX_NAME:
            yield f"devices.constraints[{at}]: needs one attribute, with its domain"
        if not names.issuperset(constraint.requests):
            yield f"devices.constraints[{at}].requests: must name requests of this claim"


def _name_faults(path: str, names: Sequence[str]) -> Iterator[str]:
    if len(set(names)) < len(names) or any(not 0 < len(n) < 64 or "/" in n for n in names):
        yield f"{path}: each needs a short name of its own"


def _demand_faults(path: str, demand: DeviceDemand) -> Iterator[str]:
    if not 0 < len(demand.device_class_name) <= _MAX_NAME:
        yield f"{path}.deviceClassName: must name a DeviceClass"
    if demand.allocation_mode not in ("", "ExactCount", "All"):
        yield f"{path}.allocationMode: must be ExactCount or All"
    if not 0 <= demand.count < 2**63 or (demand.count and demand.allocation_mode == "All"):
        yield f"{path}.count: must be above 0, and left out with All"
    for name, amount in demand.capacity.requests.items():
        try:
            if nanos(amount) < 0:
                yield f"{path}.capacity.requests.{name[:_MAX_NAME]}: must not be negative"
        except QuantityError as error:
            yield f"{path}.capacity.requests.{name[:_MAX_NAME]}: {error}"
    yield from _selector_faults(path, demand.selectors)


def _selector_faults(path: str, selectors: Sequence[DeviceSelector]) -> Iterator[str]:
    if len(selectors) > MAX_DEVICES:
        yield f"{path}.selectors: may be at most {MAX_DEVICES}"
    for at, each in enumerate(selectors):
        if not 0 < len(each.cel.expression.encode()) <= _MAX_EXPRESSION:
            yield f"{path}.selectors[{at}].cel.expression: must have 1 to {_MAX_EXPRESSION} bytes"
