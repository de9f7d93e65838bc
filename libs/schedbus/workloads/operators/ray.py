"""KubeRay's clusters, jobs and services."""

from collections.abc import Iterator

from schedbus.workloads.objects import Manifest, Objects
from schedbus.workloads.roles import Readers, Role


def _ray(manifest: Manifest, _: Objects) -> Iterator[Role]:
    spec = manifest.body["spec"]
    cluster = spec["rayClusterSpec"] or spec["rayClusterConfig"] or spec
    yield Role(cluster["headGroupSpec"]["template"], 1, "head")
    for group in cluster["workerGroupSpecs"].elements():
        replicas = max(group["replicas"].count(default=0), group["minReplicas"].count(default=0))
        pods = replicas * group["numOfHosts"].count()
        yield Role(group["template"], pods, group["groupName"].text() or "worker")


READERS: Readers = {("ray.io", kind): _ray for kind in ("RayCluster", "RayJob", "RayService")}
