"""LeaderWorkerSet."""

from collections.abc import Iterator

from schedbus.model.estimates import ExclusiveGroups
from schedbus.workloads.edits import (
    keeping_exclusive,
    labelled,
)
from schedbus.workloads.objects import Manifest, Objects
from schedbus.workloads.roles import Readers, Role
from schedbus.workloads.templates import OPERATOR_CLAIMS

_PREFIX = "leaderworkerset.sigs.k8s.io"
_GROUP_KEY = f"{_PREFIX}/group-key"


def _leader_worker_set(manifest: Manifest, _: Objects) -> Iterator[Role]:
    spec, annotations = manifest.body["spec"], manifest.body["metadata"]["annotations"]
    count, group = spec["replicas"].count(), spec["leaderWorkerTemplate"]
    templates = {"worker": (group["workerTemplate"], group["size"].count())}
    if group["leaderTemplate"]:
        leader = labelled(group["leaderTemplate"], {f"{_PREFIX}/worker-index": "0"})
        workers = max(group["size"].count() - 1, 0)
        templates = {"leader": (leader, 1), "worker": (group["workerTemplate"], workers)}
    ignored = [OPERATOR_CLAIMS] if group["volumeClaimTemplates"] else []
    if annotations[f"{_PREFIX}/subgroup-exclusive-topology"] and group["subGroupPolicy"]:
        ignored.append("the exclusive topology of subgroups")
    key, digest = annotations[f"{_PREFIX}/exclusive-topology"].text(), manifest.digest()
    groups = ExclusiveGroups(name=digest, topology_key=key, count=count) if key and count else None
    for name, (template, size) in templates.items():
        # Each group has its own key. One value for them all is enough to meet other groups' rules.
        pod = labelled(template, {f"{_PREFIX}/name": manifest.name, _GROUP_KEY: digest})
        pod = keeping_exclusive(pod, key, _GROUP_KEY) if groups else pod
        yield Role(pod, count * size, name, exclusive=groups, ignored=tuple(ignored))


READERS: Readers = {("leaderworkerset.x-k8s.io", "LeaderWorkerSet"): _leader_worker_set}
