"""The pod-set fingerprint that a node agent writes into its NRT, and which pods it covers."""

import struct
from collections.abc import Iterable, Set

from xxhash import xxh64_hexdigest, xxh64_intdigest

from schedbus.model.pod import Pod
from schedbus.model.qos import is_native, is_pinnable, qos_of
from schedbus.model.quantity import NANO, nanos
from schedbus.model.relevance import is_relevant
from schedbus.model.topology import NodeResourceTopology
from schedbus.model.zones import FingerprintState

ATTRIBUTE = "nodeTopologyPodsFingerprint"
METHOD_ATTRIBUTE = "nodeTopologyPodsFingerprintMethod"
ANNOTATION = "topology.node.k8s.io/fingerprint"
ALL_PODS = "all"
EXCLUSIVE_PODS = "with-exclusive-resources"

_PREFIX = "pfp0"
_VERSION = "v001"
_SHORTEST = 16


def compute(pods: Iterable[tuple[str, str]]) -> str:
    """Fingerprint (namespace, name) pairs, in any order."""
    hashes = sorted(
        xxh64_intdigest(name.encode(), seed=xxh64_intdigest(namespace.encode()))
        for namespace, name in pods
    )
    return _PREFIX + _VERSION + xxh64_hexdigest(struct.pack(f"<{len(hashes)}Q", *hashes))


def of_pods(pods: Iterable[Pod]) -> str:
    return compute((pod.metadata.namespace, pod.metadata.name) for pod in pods)


def check(reported: str | None, computed: str) -> FingerprintState:
    if not reported:
        return "missing"
    if len(reported) < _SHORTEST or not reported.startswith(_PREFIX):
        return "malformed"
    if not reported.startswith(_PREFIX + _VERSION):
        return "incompatible"
    return "match" if reported == computed else "mismatch"


def reported_by(nrt: NodeResourceTopology) -> str | None:
    return nrt.attribute(ATTRIBUTE) or nrt.metadata.annotations.get(ANNOTATION) or None


def method_of(nrt: NodeResourceTopology) -> str:
    """The annotation predates methods, so it always covers all pods."""
    exclusive = nrt.attribute(ATTRIBUTE) and nrt.attribute(METHOD_ATTRIBUTE) == EXCLUSIVE_PODS
    return EXCLUSIVE_PODS if exclusive else ALL_PODS


def hashed_pods(nrt: NodeResourceTopology, pods: Iterable[Pod], informer_mode: str) -> list[Pod]:
    """Those of a node's pods that this NRT's fingerprint should cover."""
    relevant = [pod for pod in pods if is_relevant(pod, informer_mode)]
    if method_of(nrt) == ALL_PODS:
        return relevant
    zoned = nrt.resource_names
    return [pod for pod in relevant if is_exclusive(pod, zoned)]


def is_exclusive(pod: Pod, zoned: Set[str]) -> bool:
    """Whether the kubelet pins something to this pod. `zoned` is what the node's zones list."""
    guaranteed = qos_of(pod) == "Guaranteed"
    return any(
        _is_pinned(name, nanos(quantity)) and guaranteed if is_native(name) else name in zoned
        for container in pod.spec.running_containers
        for name, quantity in container.resources.requests.items()
    )


def _is_pinned(resource: str, value: int) -> bool:
    return value > 0 and is_pinnable(resource) and (resource != "cpu" or value % NANO == 0)
