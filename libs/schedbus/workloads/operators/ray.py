"""KubeRay's clusters, jobs and services."""

from collections.abc import Iterator, Sequence

from schedbus.workloads.edits import (
    Json,
    container,
    extended,
    labelled,
    with_port,
)
from schedbus.workloads.fields import Field
from schedbus.workloads.objects import Manifest, Objects
from schedbus.workloads.roles import Readers, Role

# The requests and limits of the containers that the operator adds.
_SIZES: dict[str, tuple[Json, Json | None]] = {
    "autoscaler": ({"cpu": "500m", "memory": "512Mi"}, None),
    "collector": ({"cpu": "50m", "memory": "64Mi"}, {"cpu": "200m", "memory": "256Mi"}),
    "ray-job-submitter": ({"cpu": "500m", "memory": "200Mi"}, {"cpu": "1", "memory": "1Gi"}),
    "wait-gcs-ready": ({"cpu": "200m", "memory": "256Mi"}, None),
}


def _cluster(manifest: Manifest, _: Objects) -> Iterator[Role]:
    return _groups(manifest, manifest.body["spec"])


def _service(manifest: Manifest, _: Objects) -> Iterator[Role]:
    return _groups(manifest, manifest.body["spec"]["rayClusterConfig"])


def _job(manifest: Manifest, _: Objects) -> Iterator[Role]:
    spec = manifest.body["spec"]
    cluster, mode = spec["rayClusterSpec"], spec["submissionMode"].text() or "K8sJobMode"
    submitter = _added("ray-job-submitter", cluster["headGroupSpec"]["template"])
    if not spec["clusterSelector"]:  # Else it runs on a cluster that is there already.
        yield from _groups(manifest, cluster, [submitter] if mode == "SidecarMode" else [])
    if mode == "K8sJobMode":
        default = Field({"spec": {"containers": [submitter], "restartPolicy": "Never"}})
        yield Role(spec["submitterPodTemplate"] or default, 1, "submitter")


def _groups(manifest: Manifest, cluster: Field, sidecars: Sequence[Json] = ()) -> Iterator[Role]:
    head = _pod(manifest, cluster, cluster["headGroupSpec"], "head", "headgroup")
    if autoscaled := cluster["enableInTreeAutoscaling"].flag():
        sidecars = [*sidecars, _added("autoscaler", head, cluster["autoscalerOptions"])]
    yield Role(extended(head, containers=list(sidecars)), 1, "head")
    for group in cluster["workerGroupSpecs"].elements():
        name = group["groupName"].text() or "worker"
        pod = _pod(manifest, cluster, group, "worker", name)
        pod = extended(pod, initContainers=[_added("wait-gcs-ready", pod)])
        least, asked = group["minReplicas"].count(0), group["replicas"].count(0)
        replicas = max(least, min(asked, group["maxReplicas"].count(asked)))
        hosts = 0 if group["suspend"].flag() else group["numOfHosts"].count()
        # The gang that the operator asks of Volcano is only as large as the autoscaler's floor.
        is_elastic = autoscaled and pod["spec"]["schedulerName"].text() == "volcano"
        yield Role(pod, replicas * hosts, name, minimum=least * hosts if is_elastic else None)


def _pod(manifest: Manifest, cluster: Field, group: Field, node_type: str, name: str) -> Field:
    usual = {
        "app.kubernetes.io/created-by": "kuberay-operator",
        "app.kubernetes.io/name": "kuberay",
        "ray.io/identifier": f"{manifest.name}-{node_type}"[-63:],
        "ray.io/is-ray-node": "yes",
    }
    fixed = {"ray.io/cluster": manifest.name, "ray.io/group": name, "ray.io/node-type": node_type}
    pod = group["template"].defaulted({"metadata": {"labels": usual}})
    pod = with_port(labelled(pod, group["labels"].texts() | fixed), 8080, "metrics")
    if (collector := cluster["historyServerOptions"]["collectorOptions"]).value is not None:
        pod = extended(pod, containers=[_added("collector", pod, collector)])
    labels = manifest.body["metadata"]["labels"]
    if labels["ray.io/scheduler-name"].text() == "volcano" or labels["volcano.sh/queue-name"]:
        priority = labels["ray.io/priority-class-name"].text() or None
        pod = pod.patched({"spec": {"schedulerName": "volcano", "priorityClassName": priority}})
    return pod


def _added(name: str, beside: Field, options: Field | None = None) -> Json:
    """It runs Ray's own image, and the options' resources replace its own whole."""
    containers = beside["spec"]["containers"].elements()
    image = containers[0]["image"].text() if containers else "rayproject/ray"
    added = container(name, image, *_SIZES[name])
    given = None if options is None else options["resources"].value
    return added if given is None else added | {"resources": given}


READERS: Readers = {
    ("ray.io", "RayCluster"): _cluster,
    ("ray.io", "RayJob"): _job,
    ("ray.io", "RayService"): _service,
}
