"""Kueue's kinds."""

from schedbus.kinds import pods
from schedbus.kinds.kind import Index, Kind
from schedbus.model import kueue
from schedbus.model.meta import ObjectMeta
from schedbus.model.pod import Pod
from schedbus.model.resources import Resource

_LONGEST_MESSAGE = 2000


def _resource(kind: str, *, namespaced: bool = False) -> Resource:
    return Resource("kueue.x-k8s.io/v1beta2", kind, f"{kind.lower()}s", namespaced, ("v1beta1",))


def _trim_queue(queue: kueue.ClusterQueue) -> None:
    conditions = queue.status.conditions
    queue.status.conditions = tuple(
        e for e in conditions if (e.type, e.status) == ("Active", "False")
    )


def _trim_workload(workload: kueue.KueueWorkload) -> None:
    spec, status = workload.spec, workload.status
    is_over = any(
        e.type in ("Admitted", "Finished") and e.status == "True" for e in status.conditions
    )
    if is_over or workload.metadata.deletion_timestamp:
        spec.pod_sets, status.admission_checks, status.resource_requests = (), (), ()
    for each in spec.pod_sets:
        each.template.metadata = ObjectMeta(labels=each.template.metadata.labels)
        pods.trim(Pod(spec=each.template.spec))
    # Under other reasons the message may be a validation's, which can quote the template.
    status.conditions = tuple(
        each
        for each in status.conditions
        if (each.type, each.status) == ("QuotaReserved", "False") and "insufficient" in each.message
    )
    for condition in status.conditions:
        condition.message = condition.message[:_LONGEST_MESSAGE]


CLUSTERQUEUE = Kind("clusterqueue", _resource("ClusterQueue"), kueue.ClusterQueue, trim=_trim_queue)
LOCALQUEUE = Kind("localqueue", _resource("LocalQueue", namespaced=True), kueue.LocalQueue)
COHORT = Kind("cohort", _resource("Cohort"), kueue.Cohort)
RESOURCEFLAVOR = Kind("resourceflavor", _resource("ResourceFlavor"), kueue.ResourceFlavor)
KUEUE_WORKLOAD = Kind(
    "kueueworkload",
    _resource("Workload", namespaced=True),
    kueue.KueueWorkload,
    trim=_trim_workload,
    indexes=(
        Index("waiting", lambda workload: [""] if workload.spec.pod_sets else ()),
        Index("owner", lambda workload: [each.uid for each in workload.metadata.owner_references]),
    ),
)
