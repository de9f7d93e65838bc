"""A job's pods: how one is named and built, and what it means to the job once it exists."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import xxhash

from schedbus.model.kruise import BroadcastJob, controlling_job
from schedbus.model.meta import ObjectMeta
from schedbus.model.pod import Pod
from schedbus.model.resources import BROADCASTJOBS

NAME_LABEL = "broadcastjob-name"
UID_LABEL = "broadcastjob-controller-uid"

State = Literal["active", "succeeded", "failed", "leaving"]


@dataclass(frozen=True, slots=True)
class Member:
    """A pod as its job counts it."""

    node: str
    state: State
    pod: Pod | None = None
    """None while the cache does not show it yet."""

    @property
    def terminating(self) -> bool:
        return self.pod is not None and self.pod.metadata.deletion_timestamp is not None

    @property
    def running(self) -> bool:
        """Active, or failed by its restarts and still being restarted."""
        return not (self.terminating or (self.pod and self.pod.finished))


def members(job: BroadcastJob, pods: Iterable[Pod]) -> list[Member]:
    limit = job.spec.failure_policy.restart_limit
    return [
        Member(node_of(pod), state_of(pod, limit), pod)
        for pod in pods
        if belongs_to(job.metadata, pod)
    ]


def belongs_to(job: ObjectMeta, pod: Pod) -> bool:
    owner, labels = controlling_job(pod), pod.metadata.labels
    return (
        owner is not None
        and owner.uid == labels.get(UID_LABEL) == job.uid
        and labels.get(NAME_LABEL) == job.name
        and pod.metadata.namespace == job.namespace
    )


def state_of(pod: Pod, restart_limit: int) -> State:
    if pod.finished:
        return "succeeded" if pod.status.phase == "Succeeded" else "failed"
    if pod.metadata.deletion_timestamp:
        return "leaving"
    return "failed" if restarts(pod) > restart_limit else "active"


def restarts(pod: Pod) -> int:
    if pod.spec.restart_policy != "OnFailure":
        return 0
    statuses = pod.status.init_container_statuses + pod.status.container_statuses
    return sum(status.restart_count for status in statuses)


def node_of(pod: Pod) -> str:
    """The node that a pod is bound or pinned to, if any."""
    if pod.spec.node_name:
        return pod.spec.node_name
    for term in pod.spec.node_affinity or ():
        for field in term.match_fields:
            if (field.key, field.operator, len(field.values)) == ("metadata.name", "In", 1):
                return field.values[0]
    return ""


def pod_name(job: ObjectMeta, node: str) -> str:
    """The same for every worker, so the API server refuses a second pod for the node.

    It has at most 63 characters, because it is also the pod's hostname.
    """
    digest = xxhash.xxh3_64_hexdigest(f"{job.uid}/{node}".encode())
    return f"{job.name[:50]}-{digest[:12]}"


def build_pod(
    job: ObjectMeta, template: Mapping[str, Any], node: str, *, by_scheduler: bool = True
) -> dict[str, Any]:
    """`template` is the whole one, from the API server, and is left unchanged."""
    given = template.get("metadata", {})
    owner = {
        "apiVersion": BROADCASTJOBS.api_version,
        "kind": BROADCASTJOBS.kind,
        "name": job.name,
        "uid": job.uid,
        "controller": True,
        "blockOwnerDeletion": True,
    }
    metadata = {
        **{name: given[name] for name in ("annotations", "finalizers") if name in given},
        "name": pod_name(job, node),
        "generateName": f"{job.name}-",
        "namespace": job.namespace,
        "labels": {**given.get("labels", {}), NAME_LABEL: job.name, UID_LABEL: job.uid},
        "ownerReferences": [owner],
    }
    spec = {name: value for name, value in template["spec"].items() if name != "nodeName"}
    spec["containers"] = [
        {**container, "imagePullPolicy": container.get("imagePullPolicy") or "Always"}
        for container in spec["containers"]
    ]
    if by_scheduler:
        spec["affinity"] = _pinned(spec.get("affinity", {}), node)
    else:
        spec["nodeName"] = node
    return {"metadata": metadata, "spec": spec}


def _pinned(affinity: Mapping[str, Any], node: str) -> dict[str, Any]:
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    return {**affinity, "nodeAffinity": {**affinity.get("nodeAffinity", {}), **required}}
