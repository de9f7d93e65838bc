"""The controllers of pods: their scale, and the pods that they have yet to make."""

from msgspec import field

from schedbus.model.meta import Fields, Object
from schedbus.model.pending_pod import ReportedCondition
from schedbus.model.pod import PodTemplate

REVISION_LABEL = "controller-revision-hash"

_JOB_ENDINGS = ("Complete", "Failed", "SuccessCriteriaMet", "FailureTarget")


class ScaleSpec(Fields):
    replicas: int | None = None
    template: PodTemplate | None = None
    """On the bus, only while the controller lacks pods that it should make now."""
    pod_management_policy: str = ""
    """A StatefulSet's. On the bus, only beside the template."""


class ReplicaSetStatus(Fields):
    replicas: int = 0
    conditions: tuple[ReportedCondition, ...] = ()
    """Only `ReplicaFailure`, with no more of its message than is known to hold no values."""


class ReplicaSet(Object):
    spec: ScaleSpec = field(default_factory=ScaleSpec)
    status: ReplicaSetStatus | None = None
    """On the bus, only beside the template."""

    @property
    def pods_wanted(self) -> int:
        return self.spec.replicas or 0

    @property
    def pods_made(self) -> int:
        return self.status.replicas if self.status else 0

    @property
    def failure(self) -> ReportedCondition | None:
        """Why its controller could not create a pod."""
        conditions = self.status.conditions if self.status else ()
        wanted = ("ReplicaFailure", "True", "FailedCreate")
        return next((e for e in conditions if (e.type, e.status, e.reason) == wanted), None)


class StatefulSetStatus(Fields):
    update_revision: str = ""
    replicas: int = 0
    available_replicas: int = 0
    """These two are on the bus only beside the template."""


class StatefulSet(Object):
    spec: ScaleSpec = field(default_factory=ScaleSpec)
    status: StatefulSetStatus = field(default_factory=StatefulSetStatus)

    @property
    def pods_wanted(self) -> int:
        """One that keeps order makes no more until those that it has are available."""
        in_order = self.spec.pod_management_policy != "Parallel"
        if in_order and self.status.available_replicas < self.status.replicas:
            return min(self.status.replicas, self.spec.replicas or 0)
        return self.spec.replicas or 0

    @property
    def pods_made(self) -> int:
        return self.status.replicas


class JobSpec(Fields):
    parallelism: int | None = None
    completions: int | None = None
    suspend: bool = False
    managed_by: str = ""
    template: PodTemplate | None = None
    """On the bus, only while the Job lacks pods that it should make now."""


class UncountedPods(Fields):
    succeeded: tuple[str, ...] = ()


class JobStatus(Fields):
    active: int = 0
    succeeded: int = 0
    uncounted_terminated_pods: UncountedPods | None = None
    conditions: tuple[ReportedCondition, ...] = ()


class Job(Object):
    spec: JobSpec = field(default_factory=JobSpec)
    status: JobStatus = field(default_factory=JobStatus)
    """On the bus, only beside the template, and without its conditions."""

    @property
    def pods_wanted(self) -> int:
        """How many the Job controller should be running now."""
        spec, status = self.spec, self.status
        ended = any(e.type in _JOB_ENDINGS and e.status == "True" for e in status.conditions)
        if ended or spec.suspend or spec.managed_by not in ("", "kubernetes.io/job-controller"):
            return 0
        uncounted = status.uncounted_terminated_pods or UncountedPods()
        succeeded = status.succeeded + len(uncounted.succeeded)
        parallelism = 1 if spec.parallelism is None else spec.parallelism
        if spec.completions is None:
            return 0 if succeeded else parallelism
        return min(parallelism, spec.completions - succeeded)

    @property
    def pods_made(self) -> int:
        return self.status.active


PodController = ReplicaSet | StatefulSet | Job
