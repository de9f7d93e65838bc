"""LeaderWorkerSet."""

from collections.abc import Iterator

from schedbus.workloads.objects import Manifest, Objects
from schedbus.workloads.roles import Readers, Role


def _leader_worker_set(manifest: Manifest, _: Objects) -> Iterator[Role]:
    spec = manifest.body["spec"]
    groups, group = spec["replicas"].count(), spec["leaderWorkerTemplate"]
    workers = group["size"].count()
    if group["leaderTemplate"]:
        workers = max(workers - 1, 0)
        yield Role(group["leaderTemplate"], groups, "leader")
    yield Role(group["workerTemplate"], groups * workers, "worker")


READERS: Readers = {("leaderworkerset.x-k8s.io", "LeaderWorkerSet"): _leader_worker_set}
