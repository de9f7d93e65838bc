"""The PodGroup that a set of pods should have."""

import re
from collections.abc import Iterable, Mapping, Sequence

from schedbus.model.meta import Object, ObjectMeta, OwnerReference
from schedbus.model.pod import Pod, PodSpec
from schedbus.model.qos import is_native
from schedbus.model.quantity import ResourceList, format_nanos, is_bytes
from schedbus.model.requests import exact_requests
from schedbus.model.volcano import (
    GROUP_ANNOTATION,
    MIN_MEMBER,
    QUEUE,
    NetworkTopology,
    PodGroup,
    PodGroupSpec,
    PodGroupStatus,
    generated_group,
)
from schedbus.model.workloads import REVISION_LABEL, ReplicaSet, StatefulSet
from schedbus.scheduling.admission.quota import quota_usage

TOPOLOGY_MODE = "volcano.sh/network-topology-mode"
TOPOLOGY_TIER = "volcano.sh/network-topology-highest-tier"
INHERITED_PREFIX = "volcano.sh/"
POD_LABELS = ("volcano.sh/preemptable", "volcano.sh/cooldown-time")

_POD_ANNOTATIONS = (*POD_LABELS, "volcano.sh/revocable-zone")
_DISRUPTION_BUDGETS = ("volcano.sh/jdb-min-available", "volcano.sh/jdb-max-unavailable")
_DEVICE_CLASS = "deviceclass.resource.kubernetes.io/"
_INTEGER = re.compile(r"[+-]?[0-9]{1,30}")


def is_live(pod: Pod) -> bool:
    return not pod.finished and pod.metadata.deletion_timestamp is None


def lacks_group(pod: Pod) -> bool:
    """A finished pod joins too: Volcano counts those that succeeded towards the gang."""
    meta = pod.metadata
    return not meta.annotations.get(GROUP_ANNOTATION) and meta.deletion_timestamp is None


def is_member(pod: Pod, group: str, schedulers: Sequence[str]) -> bool:
    """Whether a pod is in the generated group of that name, or is waiting to be."""
    return (
        pod.spec.scheduler_name in schedulers
        and generated_group(pod) == group
        and pod.metadata.annotations.get(GROUP_ANNOTATION, "") in ("", group)
    )


def is_scaled_to_zero(owner: Object | None) -> bool:
    return isinstance(owner, ReplicaSet | StatefulSet) and owner.spec.replicas == 0


def is_outdated(pod: Pod, controller: Object | None) -> bool:
    revision = controller.status.update_revision if isinstance(controller, StatefulSet) else ""
    return bool(revision) and pod.metadata.labels.get(REVISION_LABEL) != revision


def choose_sample(pods: Iterable[Pod], controller: Object | None) -> Pod | None:
    """The live pod that stands for the rest.

    The oldest, so that a group of unlike pods keeps its size as more arrive. A StatefulSet's
    newest revision comes first, because that is what its next pods will be.
    """

    def rank(pod: Pod) -> tuple[bool, float, str]:
        meta = pod.metadata
        created = meta.creation_timestamp.timestamp() if meta.creation_timestamp else 0
        return is_outdated(pod, controller), created, meta.name

    return min(filter(is_live, pods), key=rank, default=None)


def derive_group(pod: Pod, owners: Sequence[Object]) -> PodGroup:
    """`owners` are those of the pod's owners whose annotations it inherits, in the pod's order."""
    meta = pod.metadata
    inherited: dict[str, str] = {}
    for owner in reversed(owners):
        inherited |= inheritable(owner.metadata.annotations)
    members = _natural(inherited.pop(MIN_MEMBER, ""), bits=32)
    members = 1 if members is None else members
    budget = [name for name in _DISRUPTION_BUDGETS if name in meta.annotations][:1]
    return PodGroup(
        metadata=ObjectMeta(
            name=generated_group(pod),
            namespace=meta.namespace,
            labels=_picked(meta.labels, POD_LABELS),
            annotations=inherited | _picked(meta.annotations, (*_POD_ANNOTATIONS, *budget)),
            owner_references=_owner_references(meta),
        ),
        spec=PodGroupSpec(
            min_member=members,
            min_resources=min_resources(pod.spec, members),
            queue=meta.annotations.get(QUEUE, ""),
            priority_class_name=pod.spec.priority_class_name,
            network_topology=_network_topology(meta.annotations),
        ),
        status=PodGroupStatus(phase="Pending"),
    )


def inheritable(annotations: Mapping[str, str]) -> dict[str, str]:
    """The annotations of an owner that shape its group."""
    return {
        name: value
        for name, value in annotations.items()
        if name == MIN_MEMBER or name.startswith(INHERITED_PREFIX)
    }


def min_resources(spec: PodSpec, members: int) -> ResourceList:
    """The quota that so many pods use. Volcano wants devices under their plain names as well."""
    if members == 0:
        return {}
    usage = quota_usage(spec)
    for name, value in exact_requests(spec).items():
        if not is_native(name) or name.startswith(_DEVICE_CLASS):
            usage[name] = usage[f"requests.{name}"] = value
    return {
        name: format_nanos(value * members, binary=is_bytes(name))
        for name, value in sorted(usage.items())
    }


def _owner_references(pod: ObjectMeta) -> tuple[OwnerReference, ...]:
    if pod.controller:
        return pod.owner_references
    return (
        OwnerReference("v1", "Pod", pod.name, pod.uid, controller=True, block_owner_deletion=True),
    )


def _network_topology(annotations: Mapping[str, str]) -> NetworkTopology | None:
    if TOPOLOGY_MODE not in annotations and TOPOLOGY_TIER not in annotations:
        return None
    return NetworkTopology(
        mode="soft" if annotations.get(TOPOLOGY_MODE, "").lower() == "soft" else "hard",
        highest_tier_allowed=_natural(annotations.get(TOPOLOGY_TIER, ""), bits=64),
    )


def _natural(text: str, *, bits: int) -> int | None:
    """The number, if it is not negative and fits a signed integer of that width."""
    return int(text) if _INTEGER.fullmatch(text) and 0 <= int(text) < 2 ** (bits - 1) else None


def _picked(values: Mapping[str, str], names: Iterable[str]) -> dict[str, str]:
    return {name: values[name] for name in names if name in values}
