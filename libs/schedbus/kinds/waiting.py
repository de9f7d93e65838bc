"""The kinds that tell what waits."""

from schedbus.kinds import controllers, pods
from schedbus.kinds.builtin import POD, REPLICASET, STATEFULSET
from schedbus.kinds.kind import BY_NAMESPACE, Kind
from schedbus.model import resources
from schedbus.model.pending_pod import PendingPod
from schedbus.model.workloads import Job

_LONGEST_MESSAGE = 2000


def _trim_pending(pod: PendingPod) -> None:
    pods.trim(pod)
    pod.status.conditions = tuple(e for e in pod.status.conditions if e.type == "PodScheduled")
    for each in pod.status.conditions:
        each.message = each.message[:_LONGEST_MESSAGE]


def _pending_essentials(pod: PendingPod, stub: PendingPod) -> None:
    pods.essentials(pod, stub)
    stub.spec.scheduling_gates = pod.spec.scheduling_gates
    stub.status.conditions = pod.status.conditions


PENDINGPOD = Kind(
    "pendingpod",
    resources.PODS,
    PendingPod,
    annotations=POD.annotations,
    trim=_trim_pending,
    essentials=_pending_essentials,
    field_selector="spec.nodeName=",
    indexes=(BY_NAMESPACE,),
)
JOB = Kind("job", resources.JOBS, Job, trim=controllers.trim_job, indexes=controllers.INDEXES)

CONTROLLER_KINDS = (REPLICASET, STATEFULSET, JOB)
