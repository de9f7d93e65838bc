"""A pod's quality-of-service class, and the families of resource names."""

from collections.abc import Mapping

from schedbus.model.devices import IMPLICIT
from schedbus.model.pod import Pod, PodSpec
from schedbus.model.quantity import Quantity, nanos

_QOS_RESOURCES = ("cpu", "memory")


def qos_class(spec: PodSpec) -> str:
    """Guaranteed, Burstable or BestEffort, for a spec whose default requests are filled in."""
    if spec.resources and (spec.resources.requests or spec.resources.limits):
        parts = [spec.resources]
    else:
        parts = [each.resources for each in spec.containers + spec.init_containers]
    pairs = [(_positive(each.requests), _positive(each.limits)) for each in parts]
    if not any(requests or limits for requests, limits in pairs):
        return "BestEffort"
    if all(len(limits) == len(_QOS_RESOURCES) and limits == requests for requests, limits in pairs):
        return "Guaranteed"
    return "Burstable"


def qos_of(pod: Pod) -> str:
    return pod.status.qos_class or qos_class(pod.spec)


def is_pinnable(resource: str) -> bool:
    """Whether the kubelet ties the resource to a NUMA zone for Guaranteed pods alone."""
    return resource in _QOS_RESOURCES or resource.startswith("hugepages-")


def is_native(resource: str) -> bool:
    """Whether Kubernetes itself defines the resource, as opposed to a device plugin or a user."""
    return "/" not in resource or "kubernetes.io/" in resource


def is_gpu(resource: str) -> bool:
    """By the names that vendors give their extended resources and DeviceClasses."""
    prefixes = ("gpu.", "nvidia.com/mig-", f"{IMPLICIT}gpu.", f"{IMPLICIT}mig.")
    return resource.endswith("/gpu") or resource.startswith(prefixes)


def is_scheduled(resource: str) -> bool:
    """Whether kube-scheduler compares requests for this resource with a node's allocatable."""
    return (
        resource in ("cpu", "memory", "ephemeral-storage")
        or resource.startswith(("hugepages-", "attachable-volumes-"))
        or "/" in resource
    )


def _positive(resources: Mapping[str, Quantity]) -> dict[str, int]:
    values = {name: nanos(resources.get(name, 0)) for name in _QOS_RESOURCES}
    return {name: value for name, value in values.items() if value > 0}
