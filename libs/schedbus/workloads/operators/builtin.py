"""Kubernetes' own workloads."""

import json
from collections.abc import Iterator

from schedbus.model import kueue
from schedbus.workloads.edits import extended, labelled
from schedbus.workloads.fields import Field
from schedbus.workloads.objects import Manifest, Objects
from schedbus.workloads.roles import Readers, Role
from schedbus.workloads.storage import claim_templates, without_replaced_volumes
from schedbus.workloads.templates import refuse_misplaced

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_DAEMONS_TOLERATE = {
    "not-ready": "NoExecute",
    "unreachable": "NoExecute",
    "disk-pressure": "NoSchedule",
    "memory-pressure": "NoSchedule",
    "pid-pressure": "NoSchedule",
    "unschedulable": "NoSchedule",
}


def ready_pods(manifest: Manifest) -> int | None:
    """By a workload's status. None unless that shows it to have pods."""

    def first(*keys: str) -> int | None:
        counts = (manifest.body.peek("status", key) for key in keys)
        return next((each for each in counts if isinstance(each, int)), None)

    if not first("replicas", "active", "currentNumberScheduled"):
        return None
    return first("readyReplicas", "ready", "numberReady") or 0


def is_waiting(manifest: Manifest) -> bool:
    """Whether this is a pod that was admitted and has no node yet."""
    is_bound = manifest.body.peek("spec", "nodeName")
    return manifest.kind == "Pod" and manifest.is_stored and not is_bound


def pods_at_once(job: Field) -> int:
    """How many pods a Job's spec runs at the same time."""
    refuse_misplaced(job)
    parallelism = job["parallelism"].count()
    return min(parallelism, job["completions"].count(default=parallelism))


def job_pod(job: Field, name: str) -> Field:
    """The template of a Job's spec, with the labels that the API server gives it."""
    keys = () if job["manualSelector"].flag() else ("job-name", "batch.kubernetes.io/job-name")
    return labelled(job["template"], dict.fromkeys(keys, name))


def like_deployment(manifest: Manifest, _: Objects) -> Iterator[Role]:
    spec = manifest.body["spec"]
    owner = claim_templates(manifest)
    template = without_replaced_volumes(spec["template"], owner) if owner else spec["template"]
    yield Role(template, spec["replicas"].count(), claim_templates=owner)


def on_each_node(manifest: Manifest, template: Field) -> Role:
    return Role(template, one_per_node=True, owner_uid=manifest.body["metadata"]["uid"].text())


def daemon_set(manifest: Manifest, _: Objects) -> Iterator[Role]:
    refuse_misplaced(manifest.body["spec"])
    template = manifest.body["spec"]["template"]
    taints = dict(_DAEMONS_TOLERATE)
    if template["spec"]["hostNetwork"].flag():
        taints["network-unavailable"] = "NoSchedule"
    tolerations = [
        {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": effect}
        for key, effect in taints.items()
    ]
    yield on_each_node(manifest, extended(template, tolerations=tolerations))


def _pod(manifest: Manifest, _: Objects) -> Iterator[Role]:
    pod = manifest.body
    try:
        applied = json.loads(pod.peek("metadata", "annotations", _LAST_APPLIED))
    except (TypeError, ValueError, RecursionError):
        applied = None
    # A stored pod's node is the scheduler's choice, unless its author is known to have made it.
    is_free = manifest.is_stored and not Field(applied).peek("spec", "nodeName")
    yield Role(
        pod.patched({"spec": {"nodeName": ""}}) if is_free else pod, admitted=manifest.is_stored
    )


def _pod_template(manifest: Manifest, _: Objects) -> Iterator[Role]:
    yield Role(manifest.body["template"])


def _replicated(manifest: Manifest, objects: Objects) -> Iterator[Role]:
    refuse_misplaced(manifest.body["spec"])
    return like_deployment(manifest, objects)


def _job(manifest: Manifest, _: Objects) -> Iterator[Role]:
    job = manifest.body["spec"]
    yield Role(job_pod(job, manifest.name), pods_at_once(job))


def _cron_job(manifest: Manifest, _: Objects) -> Iterator[Role]:
    job = manifest.body["spec"]["jobTemplate"]
    queue = job["metadata"]["labels"][kueue.QUEUE_LABEL].text()
    pod = labelled(job["spec"]["template"], {kueue.QUEUE_LABEL: queue} if queue else {})
    yield Role(pod, pods_at_once(job["spec"]))


READERS: Readers = {
    ("", "Pod"): _pod,
    ("", "PodTemplate"): _pod_template,
    ("", "ReplicationController"): _replicated,
    ("apps", "Deployment"): _replicated,
    ("apps", "ReplicaSet"): _replicated,
    ("apps", "StatefulSet"): _replicated,
    ("apps", "DaemonSet"): daemon_set,
    ("apps.openshift.io", "DeploymentConfig"): like_deployment,
    ("batch", "Job"): _job,
    ("batch", "CronJob"): _cron_job,
}
