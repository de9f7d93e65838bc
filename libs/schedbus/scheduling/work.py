"""Work that waits, whether or not its pods exist yet."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import msgspec

from schedbus.model.estimates import Component
from schedbus.model.meta import Object
from schedbus.model.pod import Pod, PodSpec, PodTemplate
from schedbus.scheduling.pod_set import PodSet

_ORDINAL_LABELS = frozenset(
    {
        "apps.kubernetes.io/pod-index",
        "batch.kubernetes.io/job-completion-index",
        "statefulset.kubernetes.io/pod-name",
        "training.kubeflow.org/replica-index",
        "volcano.sh/task-index",
    }
)


@dataclass(frozen=True)
class Work:
    """A gang, the pods of one controller, or a bare pod."""

    kind: str
    namespace: str
    name: str
    since: datetime | None
    pods: Sequence[Pod] = ()
    """Those that exist and have no node."""
    to_come: Sequence[Component] = ()
    """Those that are yet to be made, as far as their shapes are known."""
    minimum: int = 1
    """How many must have a node for it to start."""
    placed: int = 0
    """How many count towards that already."""
    declared: Mapping[str, int] = field(default_factory=dict)
    """What a group says that it needs. It is all that is known of one that has no pods yet."""
    queue: str = ""
    scheduler_says: str = ""
    source: Object | None = None
    """The PodGroup, Workload or controller."""
    source_kind: str = ""
    """If the work goes by another name than its source's."""


def pod_sets_of(pods: Iterable[Pod]) -> list[PodSet]:
    """Stored pods as they would be with no node, those that no rule tells apart as one set."""
    alike: dict[bytes, list[Pod]] = {}
    for pod in pods:
        alike.setdefault(_shape(pod), []).append(pod)
    return [_pod_set(each[0], len(each)) for each in alike.values()]


def shared_labels(pod: Pod) -> Mapping[str, str]:
    """Without those that only number a workload's pods."""
    labels = pod.metadata.labels
    if _ORDINAL_LABELS.isdisjoint(labels):
        return labels
    return {key: value for key, value in labels.items() if key not in _ORDINAL_LABELS}


def _shape(pod: Pod) -> bytes:
    meta, spec = pod.metadata, unbound(pod)
    has_its_own = pod.status.nominated_node_name or any(each.ephemeral for each in spec.volumes)
    marks = meta.name if has_its_own else "", len(pod.status.resource_claim_statuses)
    return msgspec.json.encode((meta.namespace, shared_labels(pod), spec, marks))


def _pod_set(pod: Pod, replicas: int) -> PodSet:
    meta, spec = pod.metadata, unbound(pod)
    component = Component(
        name=meta.name,
        namespace=meta.namespace,
        template=PodTemplate(meta, spec),
        replicas=replicas,
        admitted=True,
    )
    return PodSet(component, spec, exists=True)


def unbound(pod: Pod) -> PodSpec:
    return msgspec.structs.replace(pod.spec, node_name="") if pod.spec.node_name else pod.spec
