"""OpenKruise's BroadcastJob. Of its template, only what decides fit is kept."""

from datetime import datetime

from msgspec import field

from schedbus.model.meta import Condition, Fields, Object, ObjectMeta, OwnerReference
from schedbus.model.pod import Pod, PodTemplate


class CompletionPolicy(Fields):
    type: str = ""
    active_deadline_seconds: int | None = None
    ttl_seconds_after_finished: int | None = None


class FailurePolicy(Fields):
    type: str = ""
    restart_limit: int = 0


class BroadcastJobSpec(Fields):
    template: PodTemplate = field(default_factory=PodTemplate)
    parallelism: int | str | None = None
    paused: bool = False
    completion_policy: CompletionPolicy = field(default_factory=CompletionPolicy)
    failure_policy: FailurePolicy = field(default_factory=FailurePolicy)


class JobCondition(Condition):
    message: str = ""
    last_probe_time: datetime | None = None


class BroadcastJobStatus(Fields):
    phase: str = ""
    desired: int = 0
    active: int = 0
    succeeded: int = 0
    failed: int = 0
    start_time: datetime | None = None
    completion_time: datetime | None = None
    conditions: tuple[JobCondition, ...] = ()


class JobMeta(ObjectMeta):
    generation: int = 0
    """The only sign, on the bus, of an edit to a part of the template that is trimmed away."""


class BroadcastJob(Object):
    metadata: JobMeta = field(default_factory=JobMeta)
    spec: BroadcastJobSpec = field(default_factory=BroadcastJobSpec)
    status: BroadcastJobStatus = field(default_factory=BroadcastJobStatus)


def controlling_job(pod: Pod) -> OwnerReference | None:
    owner = pod.metadata.controller
    if owner and owner.kind == "BroadcastJob" and owner.group == "apps.kruise.io":
        return owner
    return None
