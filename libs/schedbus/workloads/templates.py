"""Trims a pod template to its scheduling facts, and names what that leaves out.

The model's structs lead the way, so a field that they gain is read here with no further change.
"""

from difflib import get_close_matches
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from schedbus.model import devices, pod, storage, volumes
from schedbus.model.errors import InputError
from schedbus.model.meta import ObjectMeta
from schedbus.model.pod import PodSpec, PodTemplate
from schedbus.model.validation import pod_spec_faults
from schedbus.model.volcano import GROUP_ANNOTATION, QUEUE
from schedbus.workloads.fields import Field

T = TypeVar("T")

OPERATOR_CLAIMS = "volume claims that an operator makes"

PLACEMENT_FIELDS = frozenset(
    {"affinity", "nodeName", "nodeSelector", "tolerations", "topologySpreadConstraints"}
)

_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
# Kubernetes' other fields, which tell a typo from a field that we merely have no use for.
_UNUSED: dict[type, str] = {
    pod.PodSpec: """automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks
        ephemeralContainers evictionResponders hostAliases hostIPC hostPID hostUsers hostname
        hostnameOverride imagePullSecrets os readinessGates
        schedulingGates securityContext serviceAccount serviceAccountName setHostnameAsFQDN
        shareProcessNamespace subdomain terminationGracePeriodSeconds""",
    pod.Container: """args command env envFrom image imagePullPolicy lifecycle livenessProbe
        readinessProbe resizePolicy restartPolicyRules securityContext startupProbe stdin stdinOnce
        terminationMessagePath terminationMessagePolicy tty volumeDevices volumeMounts
        workingDir""",
    pod.Resources: "claims",
    devices.DeviceClaim: "config",
    devices.DeviceClassSpec: "config",
    pod.Port: "name",
    pod.NodeAffinity: _PREFERRED,
    pod.PodAffinity: _PREFERRED,
}
# Storage has many more fields than we read, so there only a near miss is taken for a typo.
_OPEN_MODULES = (storage.__name__, volumes.__name__)
_META = ("name", "labels", "annotations")


def read_template(template: Field) -> tuple[PodTemplate, set[str]]:
    """The trimmed template, and what it had that may bear on the count."""
    spec, ignored = template["spec"], set[str]()
    if not spec["containers"].elements():
        raise spec["containers"].error("a pod needs at least one container")
    refuse_misplaced(template)
    labels = {key: value.text() for key, value in template["metadata"]["labels"].entries()}
    trimmed = msgspec.convert(_trim(spec, _spec_type(), ignored), PodSpec)
    trimmed.volumes = volumes.scheduling_volumes(trimmed.volumes)
    if fault := next(pod_spec_faults(trimmed), None):
        raise InputError(f"{spec.path}.{fault}")
    # By its UID a waiting pod is told from the other pods that are nominated for a node.
    meta = ObjectMeta(uid=template["metadata"]["uid"].text(), labels=labels)
    for name in (GROUP_ANNOTATION, QUEUE):
        if text := template["metadata"]["annotations"][name].text():
            meta.annotations[name] = text
    if spec["schedulingGates"]:
        ignored.add("scheduling gates")
    return PodTemplate(meta, trimmed), ignored


def read_struct(field: Field, struct: type[T]) -> T:
    return msgspec.convert(_trim(field, inspect.type_info(struct), set()), struct)


def refuse_misplaced(holder: Field) -> None:
    """A rule that is indented wrongly would be dropped, and the count be too high."""
    for key, value in holder.entries():
        if key in PLACEMENT_FIELDS:
            raise value.error("belongs in the pod's spec, beside `containers`")


def _quantity(quantity: Field) -> str:
    if isinstance(quantity.value, dict | list):
        raise quantity.error("must be a quantity such as 500m, 2 or 4Gi")
    return "0" if quantity.value is None else str(quantity.value).strip()


@cache
def _spec_type() -> inspect.Type:
    return inspect.type_info(PodSpec)


def _trim(field: Field, expected: inspect.Type, ignored: set[str]) -> Any:
    match expected:
        case inspect.StructType() if expected.cls is ObjectMeta:
            parts = (each for each in expected.fields if each.name in _META)
            return {each.name: _trim(field[each.name], each.type, ignored) for each in parts}
        case inspect.StructType():
            return _trim_struct(field, expected, ignored)
        case inspect.UnionType(types=(optional, inspect.NoneType())):
            return _trim(field, optional, ignored)
        case inspect.DictType(value_type=inspect.UnionType()):
            return {name: _quantity(each) for name, each in field.entries()}
        case inspect.DictType(value_type=inner):
            return {key: _trim(each, inner, ignored) for key, each in field.entries()}
        case inspect.VarTupleType(item_type=inner):
            return [_trim(each, inner, ignored) for each in field.elements()]
        case inspect.BoolType():
            return field.flag()
        case inspect.IntType():
            return field.integer()
    return field.text()


def _trim_struct(field: Field, struct: inspect.StructType, ignored: set[str]) -> dict[str, Any]:
    known = {each.encode_name: each.type for each in struct.fields}
    unused = _UNUSED.get(struct.cls, "").split()
    kept = {}
    for key, value in field.entries():
        if key not in known:
            if struct.cls.__module__ in _OPEN_MODULES:
                _refuse_near_miss(value, key, list(known))
            elif key not in unused:
                _refuse_typo(value, key, struct.cls, list(known))
                ignored.add(f"unknown field {value.path}")
        elif value.value is not None:
            kept[key] = _trim(value, known[key], ignored)
    return kept


def _refuse_near_miss(value: Field, key: str, known: list[str]) -> None:
    by_lowercase = {name.lower(): name for name in known}
    if close := get_close_matches(key[:100].lower(), by_lowercase, n=1, cutoff=0.85):
        raise value.error(f"unknown key: did you mean `{by_lowercase[close[0]]}`?")


def _refuse_typo(value: Field, key: str, holder: type, known: list[str]) -> None:
    """An unknown key passes only if it may well be a field of a newer Kubernetes."""
    _refuse_near_miss(value, key, known)
    if holder not in (pod.PodSpec, pod.Container):
        raise value.error(f"unknown key: expected {' or '.join(known)}")
    if key in PLACEMENT_FIELDS:
        raise value.error("belongs in the pod's spec, beside `containers`")
    if key in ("requests", "limits", "cpu", "memory"):
        raise value.error("belongs under a container's `resources`")
