"""A pod that has no node, with the facts that matter only until it has one."""

from msgspec import field

from schedbus.model.meta import Condition, Fields
from schedbus.model.pod import Pod, PodSpec, PodStatus


class SchedulingGate(Fields):
    name: str = ""


class ReportedCondition(Condition):
    message: str = ""


class PendingPodSpec(PodSpec):
    scheduling_gates: tuple[SchedulingGate, ...] = ()


class PendingPodStatus(PodStatus):
    conditions: tuple[ReportedCondition, ...] = ()
    """Only `PodScheduled`, while it is false. Its message is what the scheduler last said."""


class PendingPod(Pod):
    """A pod that has no node."""

    spec: PendingPodSpec = field(default_factory=PendingPodSpec)
    status: PendingPodStatus = field(default_factory=PendingPodStatus)


def gates_of(pod: Pod) -> list[str]:
    return [each.name for each in pod.spec.scheduling_gates] if isinstance(pod, PendingPod) else []


def scheduler_message(pod: Pod) -> str:
    """Empty for a gated pod, whose condition is the API server's."""
    found = pod.condition("PodScheduled")
    if isinstance(found, ReportedCondition) and found.reason != "SchedulingGated":
        return found.message
    return ""
