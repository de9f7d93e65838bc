"""Where each kind of workload keeps its pod templates, and what its controller adds to them."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from schedbus.model.pod import Toleration
from schedbus_cli.manifests.fields import Field
from schedbus_cli.manifests.templates import VOLUMES, refuse_misplaced

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_DAEMONS_TOLERATE = {
    "not-ready": "NoExecute",
    "unreachable": "NoExecute",
    "disk-pressure": "NoSchedule",
    "memory-pressure": "NoSchedule",
    "pid-pressure": "NoSchedule",
    "unschedulable": "NoSchedule",
}


@dataclass(frozen=True)
class Role:
    """One pod template of a workload."""

    template: Field
    replicas: int | None = None
    name: str = ""
    """Set where the kind can have several."""
    one_per_node: bool = False
    unbind: bool = False
    """Its nodeName is the scheduler's choice, not its author's."""
    labels: dict[str, str] = field(default_factory=dict)
    tolerations: tuple[Toleration, ...] = ()
    scheduler_name: str = ""
    priority_class_name: str = ""
    ignored: tuple[str, ...] = ()


Reader = Callable[[Field], Iterator[Role]]


def reader_for(kind: str, manifest: Field) -> Reader | None:
    """None if the object is no workload. Never fails, however odd the object."""
    group = str(manifest.peek("apiVersion") or "").rpartition("/")[0]
    if group == "kubeflow.org" and kind.endswith("Job"):
        return _kubeflow_job
    if reader := _READERS.get((group, kind)):
        return reader
    if not group and (reader := _READERS.get(("apps", kind)) or _READERS.get(("batch", kind))):
        return reader
    # Argo's Rollout, OpenKruise's CloneSet and many others copy the Deployment's layout.
    containers = manifest.peek("spec", "template", "spec", "containers")
    return _lookalike if isinstance(containers, list) else None


def ready_pods(manifest: Field) -> int | None:
    """By a workload's status. None unless that shows it to have pods."""

    def first(*keys: str) -> int | None:
        counts = (manifest.peek("status", key) for key in keys)
        return next((each for each in counts if isinstance(each, int)), None)

    if not first("replicas", "active", "currentNumberScheduled"):
        return None
    return first("readyReplicas", "ready", "numberReady") or 0


def is_waiting(pod: Field) -> bool:
    return _is_stored(pod) and not pod.peek("spec", "nodeName")


def _is_stored(manifest: Field) -> bool:
    """Whether the object came out of an API server."""
    stamps = ("uid", "resourceVersion", "creationTimestamp")
    return bool(manifest.peek("status", "phase")) or any(
        manifest.peek("metadata", each) for each in stamps
    )


def _name(manifest: Field) -> str:
    return manifest["metadata"]["name"].text()


def _pod(manifest: Field) -> Iterator[Role]:
    try:
        applied = json.loads(manifest.peek("metadata", "annotations", _LAST_APPLIED))
    except (TypeError, ValueError, RecursionError):
        applied = None
    pinned = Field(applied).peek("spec", "nodeName")
    yield Role(manifest, unbind=_is_stored(manifest) and not pinned)


def _pod_template(manifest: Field) -> Iterator[Role]:
    yield Role(manifest["template"])


def _lookalike(manifest: Field) -> Iterator[Role]:
    spec = manifest["spec"]
    ignored = (VOLUMES,) if spec["volumeClaimTemplates"] else ()
    yield Role(spec["template"], spec["replicas"].count(), ignored=ignored)


def _replicated(manifest: Field) -> Iterator[Role]:
    refuse_misplaced(manifest["spec"])
    return _lookalike(manifest)


def _daemon_set(manifest: Field) -> Iterator[Role]:
    refuse_misplaced(manifest["spec"])
    template = manifest["spec"]["template"]
    taints = dict(_DAEMONS_TOLERATE)
    if template["spec"]["hostNetwork"].flag():
        taints["network-unavailable"] = "NoSchedule"
    tolerations = tuple(
        Toleration(f"node.kubernetes.io/{key}", "Exists", effect=effect)
        for key, effect in taints.items()
    )
    yield Role(template, one_per_node=True, tolerations=tolerations)


def _broadcast_job(manifest: Field) -> Iterator[Role]:
    yield Role(manifest["spec"]["template"], one_per_node=True)


def _at_once(job: Field) -> int:
    """How many pods a Job's spec runs at the same time."""
    refuse_misplaced(job)
    parallelism = job["parallelism"].count()
    return min(parallelism, job["completions"].count(default=parallelism))


def _job(manifest: Field) -> Iterator[Role]:
    spec = manifest["spec"]
    keys = () if spec["manualSelector"].flag() else ("job-name", "batch.kubernetes.io/job-name")
    yield Role(spec["template"], _at_once(spec), labels=dict.fromkeys(keys, _name(manifest)))


def _cron_job(manifest: Field) -> Iterator[Role]:
    job = manifest["spec"]["jobTemplate"]["spec"]
    yield Role(job["template"], _at_once(job))


def _volcano_job(manifest: Field) -> Iterator[Role]:
    spec = manifest["spec"]
    for number, task in enumerate(spec["tasks"].elements()):
        name = task["name"].text() or f"default{number}"
        yield Role(
            task["template"],
            task["replicas"].count(default=0),
            name,
            labels={"volcano.sh/job-name": _name(manifest), "volcano.sh/task-spec": name},
            scheduler_name=spec["schedulerName"].text() or "volcano",
            priority_class_name=spec["priorityClassName"].text(),
            ignored=(VOLUMES,) if spec["volumes"] else (),
        )


def _kubeflow_job(manifest: Field) -> Iterator[Role]:
    for key, roles in manifest["spec"].entries():
        for name, role in roles.entries() if key.endswith("ReplicaSpecs") else ():
            labels = {
                "training.kubeflow.org/job-name": _name(manifest),
                "training.kubeflow.org/replica-type": name.lower(),
            }
            yield Role(role["template"], role["replicas"].count(), name.lower(), labels=labels)


def _job_set(manifest: Field) -> Iterator[Role]:
    for jobs in manifest["spec"]["replicatedJobs"].elements():
        name, job = jobs["name"].text(), jobs["template"]["spec"]
        labels = {
            "jobset.sigs.k8s.io/jobset-name": _name(manifest),
            "jobset.sigs.k8s.io/replicatedjob-name": name,
        }
        yield Role(job["template"], jobs["replicas"].count() * _at_once(job), name, labels=labels)


def _leader_worker_set(manifest: Field) -> Iterator[Role]:
    groups, group = manifest["spec"]["replicas"].count(), manifest["spec"]["leaderWorkerTemplate"]
    workers = group["size"].count()
    if group["leaderTemplate"]:
        workers = max(workers - 1, 0)
        yield Role(group["leaderTemplate"], groups, "leader")
    yield Role(group["workerTemplate"], groups * workers, "worker")


def _ray(manifest: Field) -> Iterator[Role]:
    spec = manifest["spec"]
    cluster = spec["rayClusterSpec"] or spec["rayClusterConfig"] or spec
    yield Role(cluster["headGroupSpec"]["template"], 1, "head")
    for group in cluster["workerGroupSpecs"].elements():
        replicas = max(group["replicas"].count(default=0), group["minReplicas"].count(default=0))
        pods = replicas * group["numOfHosts"].count()
        yield Role(group["template"], pods, group["groupName"].text() or "worker")


_READERS: dict[tuple[str, str], Reader] = {
    ("", "Pod"): _pod,
    ("", "PodTemplate"): _pod_template,
    ("", "ReplicationController"): _replicated,
    ("apps", "Deployment"): _replicated,
    ("apps", "ReplicaSet"): _replicated,
    ("apps", "StatefulSet"): _replicated,
    ("apps", "DaemonSet"): _daemon_set,
    ("batch", "Job"): _job,
    ("batch", "CronJob"): _cron_job,
    ("apps.kruise.io", "DaemonSet"): _daemon_set,
    ("apps.kruise.io", "BroadcastJob"): _broadcast_job,
    ("batch.volcano.sh", "Job"): _volcano_job,
    ("jobset.x-k8s.io", "JobSet"): _job_set,
    ("leaderworkerset.x-k8s.io", "LeaderWorkerSet"): _leader_worker_set,
    ("ray.io", "RayCluster"): _ray,
    ("ray.io", "RayJob"): _ray,
    ("ray.io", "RayService"): _ray,
}
