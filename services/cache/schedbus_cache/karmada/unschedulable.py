"""Which of a Deployment's pods the scheduler has given up on."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from schedbus.kube import Api, Json
from schedbus.model.errors import SchedbusError
from schedbus.model.meta import object_key
from schedbus.model.pod import Pod
from schedbus.model.resources import DEPLOYMENTS, REPLICASETS


class NoDeploymentError(SchedbusError):
    """The cluster has no such Deployment."""


async def find_current_replicaset(api: Api, namespace: str, name: str) -> str | None:
    """Ask the API server: only whole templates tell, and those are never put on the bus."""
    key = object_key(namespace, name)
    deployment = await api.get(DEPLOYMENTS, key)
    if deployment is None:
        raise NoDeploymentError(f"there is no Deployment {key}")
    labels = deployment["spec"]["selector"].get("matchLabels", {})
    selector = ",".join(f"{label}={value}" for label, value in labels.items())
    candidates = await api.list(REPLICASETS, namespace, labelSelector=selector)
    return current_replicaset(deployment, candidates)


def current_replicaset(deployment: Json, candidates: Iterable[Json]) -> str | None:
    """The UID of the oldest of its ReplicaSets that has its template."""
    wanted, uid = _template(deployment), deployment["metadata"]["uid"]
    matches = [
        each["metadata"]
        for each in candidates
        if _controller(each) == uid and _template(each) == wanted
    ]
    oldest = min(matches, key=lambda meta: (meta["creationTimestamp"], meta["name"]), default=None)
    return oldest["uid"] if oldest else None


def count_unschedulable(pods: Iterable[Pod], threshold: timedelta, now: datetime) -> int:
    cutoff = now - max(threshold, timedelta())
    conditions = (pod.condition("PodScheduled") for pod in pods if not pod.finished)
    return sum(
        (each.status, each.reason) == ("False", "Unschedulable")
        and (each.last_transition_time is None or each.last_transition_time < cutoff)
        for each in conditions
        if each
    )


def _controller(workload: Json) -> str | None:
    owners = workload["metadata"].get("ownerReferences", ())
    return next((each["uid"] for each in owners if each.get("controller")), None)


def _template(workload: Json) -> Json:
    template = workload["spec"]["template"]
    labels = template.get("metadata", {}).get("labels", {}) | {"pod-template-hash": ""}
    return {**template, "metadata": template.get("metadata", {}) | {"labels": labels}}
