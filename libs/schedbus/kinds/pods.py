"""Which pods are published, and what is left of them."""

from collections.abc import Iterator

from schedbus.kinds.kind import Filters, Index
from schedbus.model.kruise import controlling_job
from schedbus.model.pod import PREEMPT, Container, ContainerStatus, Pod, Resources
from schedbus.model.ports import host_ports
from schedbus.model.quantity import format_amount
from schedbus.model.relevance import is_relevant
from schedbus.model.requests import effective_request
from schedbus.model.volcano import GENERATED_PREFIX, GROUP_ANNOTATION
from schedbus.model.volumes import scheduling_volumes

VIEWS = ("assigned", "relevant", "podgroup", "broadcastjob", "unschedulable")

INDEXES: tuple[Index[Pod], ...] = (
    Index("node", lambda pod: [pod.spec.node_name] if pod.spec.node_name else (), stored=True),
    Index(
        "owner",
        lambda pod: [(pod.metadata.controller or pod.metadata).uid],
        stored=True,
        views=("podgroup", "broadcastjob", "unschedulable"),
    ),
    Index("lineup", lambda pod: _places_in_line(pod), stored=True, views=("podgroup",)),
    Index("nominated", lambda pod: [""] if is_nominated(pod) else (), stored=True),
    Index("namespace", lambda pod: [pod.metadata.namespace]),
    Index("label", lambda pod: pod.metadata.labels.items()),
    Index("port", lambda pod: [port.number for port in host_ports(pod.spec)]),
    Index("claim", lambda pod: pod.claim_keys if pod.spec.volumes else ()),
    Index("volume", lambda pod: ["claim" if e.is_claim else "disk" for e in pod.spec.volumes]),
)

_STUB_ENTRIES = 64


def is_nominated(pod: Pod) -> bool:
    return bool(pod.status.nominated_node_name and not (pod.spec.node_name or pod.finished))


def _places_in_line(pod: Pod) -> Iterator[str]:
    """Among its controller's pods: whether it has yet to join a group, and its age if it lives."""
    meta = pod.metadata
    if meta.controller and meta.deletion_timestamp is None:
        if not meta.annotations.get(GROUP_ANNOTATION):
            yield f"{meta.controller.uid}/joining"
        if not pod.finished:
            born = meta.creation_timestamp.timestamp() if meta.creation_timestamp else 0
            yield f"{meta.controller.uid}/live/{born:012.0f}"


def views(pod: Pod, filters: Filters) -> tuple[str, ...]:
    found = []
    if pod.spec.node_name:
        found.append("assigned")
    if is_relevant(pod, filters.informer_mode):
        found.append("relevant")
    if pod.spec.scheduler_name in filters.scheduler_name:
        group = pod.metadata.annotations.get(GROUP_ANNOTATION)
        if not group or group.startswith(GENERATED_PREFIX):
            found.append("podgroup")
    if controlling_job(pod):
        found.append("broadcastjob")
    if (scheduled := pod.condition("PodScheduled")) and scheduled.status == "False":
        found.append("unschedulable")
    return tuple(found)


def trim(pod: Pod) -> None:
    """Drop what changes often and moves no decision, such as readiness."""
    spec, status = pod.spec, pod.status
    if spec.preemption_policy == PREEMPT:
        spec.preemption_policy = ""
    if spec.node_name:
        status.nominated_node_name = ""
    if spec.volumes:
        spec.volumes = scheduling_volumes(spec.volumes)
    for container in spec.containers + spec.init_containers:
        if container.ports:
            container.ports = tuple(port for port in container.ports if port.host_port)
    status.conditions = tuple(
        each
        for each in status.conditions
        if each.type == "PodResizePending" or (each.type, each.status) == ("PodScheduled", "False")
    )
    if status.resources or status.allocated_resources:
        _trim_pod_level_status(pod)
    if status.container_statuses:
        status.container_statuses = _relevant_statuses(
            pod, status.container_statuses, spec.containers
        )
    if status.init_container_statuses:
        status.init_container_statuses = _relevant_statuses(
            pod, status.init_container_statuses, spec.init_containers
        )


def essentials(pod: Pod, stub: Pod) -> None:
    """A stub still takes its room on its node, and still belongs to its owner."""
    meta = pod.metadata
    stub.metadata.owner_references = (meta.controller,) if meta.controller else ()
    stub.metadata.labels = _a_few(meta.labels)
    stub.metadata.annotations = _a_few(meta.annotations)
    requests = {name: format_amount(name, value) for name, value in effective_request(pod).items()}
    stub.spec.containers = (Container(resources=Resources({**requests})),)
    stub.spec.node_name, stub.spec.scheduler_name = pod.spec.node_name, pod.spec.scheduler_name
    stub.spec.priority = pod.spec.priority
    stub.status.nominated_node_name = pod.status.nominated_node_name
    stub.spec.priority_class_name = pod.spec.priority_class_name
    stub.status.phase, stub.status.qos_class = pod.status.phase, pod.status.qos_class


def _trim_pod_level_status(pod: Pod) -> None:
    """Newer kubelets report these for every pod. Keep them only where they change its request."""
    status, reported = pod.status, (pod.status.resources, pod.status.allocated_resources)
    held = effective_request(pod) if pod.spec.resources else None
    status.resources, status.allocated_resources = None, {}
    if held is not None and held != effective_request(pod):
        status.resources, status.allocated_resources = reported


def _relevant_statuses(
    pod: Pod, statuses: tuple[ContainerStatus, ...], containers: tuple[Container, ...]
) -> tuple[ContainerStatus, ...]:
    """The statuses that show a resize in progress, or a restart that a job may count."""
    asked = {container.name: container.resources.requests for container in containers}
    kept = []
    for status in statuses:
        wanted = asked.get(status.name, {})
        resizing = status.resources is not None and (
            status.resources.requests != wanted or status.allocated_resources not in ({}, wanted)
        )
        restarts = status.restart_count if pod.spec.restart_policy == "OnFailure" else 0
        if resizing:
            status.restart_count = restarts
            kept.append(status)
        elif restarts:
            kept.append(ContainerStatus(status.name, restarts))
    return tuple(kept)


def _a_few(entries: dict[str, str]) -> dict[str, str]:
    short = sorted(entries.items(), key=lambda entry: len(entry[1]))[:_STUB_ENTRIES]
    return {key: text for key, text in short if len(text) <= 253}
