"""Terse builders of devices, their classes and the claims on them."""

from collections.abc import Mapping, Sequence
from typing import Any

from schedbus_sandbox.manifests import Manifest, Strings, manifest

API = "resource.k8s.io/v1"
DRIVER = "gpu.example.com"

_TYPES = {bool: "bool", int: "int", str: "string"}


def device(
    name: str,
    attributes: Mapping[str, Any] | None = None,
    capacity: Mapping[str, Any] | None = None,
    **fields: Any,
) -> Manifest:
    """An attribute or a capacity is a plain value, or a dict as Kubernetes has it."""
    if attributes:
        fields["attributes"] = {
            key: value if isinstance(value, dict) else {_TYPES[type(value)]: value}
            for key, value in attributes.items()
        }
    if capacity:
        fields["capacity"] = _valued(capacity)
    return {"name": name, **fields}


def resource_slice(
    pool: str,
    devices: Sequence[Manifest],
    *,
    driver: str = DRIVER,
    part: tuple[int, int] = (1, 1),
    generation: int = 1,
    **spec: Any,
) -> Manifest:
    """On the node with the pool's name, unless `spec` says where. `part` is which of how many."""
    if not spec.keys() & {"nodeName", "nodeSelector", "allNodes", "perDeviceNodeSelection"}:
        spec["nodeName"] = pool
    spec["pool"] = {"name": pool, "generation": generation, "resourceSliceCount": part[1]}
    name = f"{pool}-{driver}-{generation}-{part[0]}"
    return manifest(API, "ResourceSlice", name, spec=spec | {"driver": driver, "devices": devices})


def counters(amounts: Strings, **name: str) -> Manifest:
    """With `name` a set of them, and with `counterSet` what a device consumes of one."""
    return {**name, "counters": _valued(amounts)}


def device_class(name: str = DRIVER, expression: str = "", **spec: Any) -> Manifest:
    """Of the driver with its name, unless an expression says otherwise."""
    spec["selectors"] = selectors(expression or f"device.driver == '{name}'")
    return manifest(API, "DeviceClass", name, spec=spec)


def selectors(*expressions: str) -> list[Manifest]:
    return [{"cel": {"expression": each}} for each in expressions if each]


def demand(count: int | None = 1, where: str = "", of: str = DRIVER, **fields: Any) -> Manifest:
    """A count of None asks for all."""
    amount = {"allocationMode": "All"} if count is None else {"count": count}
    return {"deviceClassName": of, "selectors": selectors(where), **amount, **fields}


def claim_spec(
    *requests: Manifest | Sequence[Manifest], constraints: Sequence[Manifest] = ()
) -> Manifest:
    """Each request is a demand, or a list of alternatives. Names go r0, r1, and a0, a1."""
    named = [
        {"name": f"r{at}", "exactly": each}
        if isinstance(each, dict)
        else {
            "name": f"r{at}",
            "firstAvailable": [{"name": f"a{n}", **one} for n, one in enumerate(each)],
        }
        for at, each in enumerate(requests)
    ]
    return {"devices": {"requests": named, "constraints": list(constraints)}}


def claim_template(name: str, spec: Manifest, namespace: str = "default") -> Manifest:
    return manifest(API, "ResourceClaimTemplate", name, namespace, spec={"spec": spec})


def resource_claim(name: str, spec: Manifest, namespace: str = "default") -> Manifest:
    return manifest(API, "ResourceClaim", name, namespace, spec=spec)


def holding(
    name: str,
    piece: Manifest,
    devices: Sequence[str],
    *,
    pods: Sequence[str] = (),
    namespace: str = "default",
    **result: Any,
) -> Manifest:
    """A claim that has been given these devices of a slice."""
    spec = piece["spec"]
    found = {"request": "r0", "driver": spec["driver"], "pool": spec["pool"]["name"], **result}
    allocation: Manifest = {"devices": {"results": [found | {"device": each} for each in devices]}}
    if node := spec.get("nodeName"):
        by_name = {"key": "metadata.name", "operator": "In", "values": [node]}
        allocation["nodeSelector"] = {"nodeSelectorTerms": [{"matchFields": [by_name]}]}
    elif "nodeSelector" in spec:
        allocation["nodeSelector"] = spec["nodeSelector"]
    consumers = [{"resource": "pods", "name": each, "uid": each} for each in pods]
    claim = resource_claim(name, claim_spec(demand(len(devices), of=spec["driver"])), namespace)
    return claim | {"status": {"allocation": allocation, "reservedFor": consumers}}


def uses(*claims: Manifest) -> list[Manifest]:
    """A pod's `resourceClaims`, for these claims and templates."""
    fields = {
        "ResourceClaim": "resourceClaimName",
        "ResourceClaimTemplate": "resourceClaimTemplateName",
    }
    names = ((each["metadata"]["name"], fields[each["kind"]]) for each in claims)
    return [{"name": name, field: name} for name, field in names]


def _valued(amounts: Mapping[str, Any]) -> Manifest:
    return {
        key: each if isinstance(each, dict) else {"value": each} for key, each in amounts.items()
    }
