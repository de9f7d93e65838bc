"""What is left of the controllers of pods.

Pods that are refused leave nothing to look at but their template. So a controller keeps it, and
its counts, for as long as it lacks pods. At other times they would only be bulk and chatter.
"""

from typing import Any

from schedbus.kinds import pods
from schedbus.kinds.kind import BY_NAMESPACE, Index
from schedbus.model.meta import ObjectMeta
from schedbus.model.pod import Pod
from schedbus.model.refusals import split_message
from schedbus.model.workloads import (
    Job,
    JobStatus,
    PodController,
    ReplicaSet,
    StatefulSet,
    StatefulSetStatus,
)

INDEXES: tuple[Index[Any], ...] = (
    BY_NAMESPACE,
    Index("short", lambda controller: [""] if controller.spec.template else ()),
)


def trim_replicaset(replicaset: ReplicaSet) -> None:
    failure = replicaset.failure
    if not _keep_template(replicaset):
        replicaset.status = None
    elif replicaset.status:
        replicaset.status.conditions = (failure,) if failure else ()
    if failure:
        failure.message, _ = split_message(failure.message)


def trim_statefulset(statefulset: StatefulSet) -> None:
    if not _keep_template(statefulset):
        statefulset.spec.pod_management_policy = ""
        statefulset.status = StatefulSetStatus(statefulset.status.update_revision)


def trim_job(job: Job) -> None:
    if not _keep_template(job):
        job.status = JobStatus()
    job.status.conditions = ()


def _keep_template(controller: PodController) -> bool:
    """Trims the template as a pod, or drops it. Returns whether it stays."""
    template = controller.spec.template
    is_short = controller.pods_made < controller.pods_wanted
    if template is None or not is_short or controller.metadata.deletion_timestamp:
        controller.spec.template = None
        return False
    template.metadata = ObjectMeta(labels=template.metadata.labels)
    pods.trim(Pod(spec=template.spec))
    return True
