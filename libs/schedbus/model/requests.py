"""What a pod takes from its node, by kube-scheduler's arithmetic."""

from collections.abc import Callable, Mapping

from msgspec.structs import replace

from schedbus.model.pod import Container, ContainerStatus, Pod, PodSpec, PodStatus, Resources
from schedbus.model.quantity import Amounts, Quantity, ResourceList, format_nanos, nanos, round_up

Nanos = dict[str, int]
"""Exact values by resource name. A pod is summed in these and rounded once."""


def effective_request(pod: Pod) -> Amounts:
    """The amounts that a pod holds on its node, a resize in progress included."""
    statuses = pod.status.container_statuses + pod.status.init_container_statuses
    claimed = pod.status.node_allocatable_resource_claim_statuses
    if not (statuses or claimed or pod.status.resources):
        return spec_request(pod.spec)
    by_name = {status.name: status for status in statuses}
    pending = pod.condition("PodResizePending")
    infeasible = pending is not None and pending.reason == "Infeasible"

    def held(container: Container) -> Nanos:
        status = by_name.get(container.name)
        return _resized(_requests(container), status, infeasible)

    total = _combine(pod.spec, held, _requests)
    for claim in claimed:
        for each in claim.mapping + claim.overhead:
            per_pod = nanos(each.quantity) + nanos(each.per_pod)
            _add(total, {each.name: per_pod + len(claim.containers) * nanos(each.per_container)})
    if pod.spec.resources and (wanted := _pod_level(pod.spec.resources.requests)):
        whole = _resized(wanted, pod.status, infeasible)
        total.update({name: value for name, value in whole.items() if _is_pod_level(name)})
    _add(total, _exact(pod.spec.overhead))
    return _rounded(total)


def _resized(wanted: Nanos, status: ContainerStatus | PodStatus | None, infeasible: bool) -> Nanos:
    """The largest of what is wanted, allocated and in use. An infeasible wish is left out."""
    if status is None or status.resources is None:
        return wanted
    values = {} if infeasible else dict(wanted)
    _raise_to(values, _exact(status.resources.requests))
    _raise_to(values, _exact(status.allocated_resources))
    return values


def spec_request(spec: PodSpec) -> Amounts:
    """The amounts that a spec asks for, whatever its pod's status says."""
    return _rounded(exact_requests(spec))


def exact_requests(spec: PodSpec) -> Nanos:
    total = _combine(spec, _requests, _requests)
    if spec.resources:
        total.update(_pod_level(spec.resources.requests))
    _add(total, _exact(spec.overhead))
    return total


def exact_limits(spec: PodSpec) -> Nanos:
    total = _combine(spec, _limits, _limits)
    if spec.resources:
        total.update(_pod_level(spec.resources.limits))
    # No limit plus an overhead is still no limit.
    _add(total, {name: value for name, value in _exact(spec.overhead).items() if total.get(name)})
    return total


def with_default_requests(spec: PodSpec) -> PodSpec:
    """Fill a template's missing requests from its limits, as the API server does for a pod."""

    def fill(containers: tuple[Container, ...]) -> tuple[Container, ...]:
        return tuple(
            replace(each, resources=Resources(limits | each.resources.requests, limits))
            for each in containers
            for limits in [each.resources.limits]
        )

    spec = replace(
        spec, containers=fill(spec.containers), init_containers=fill(spec.init_containers)
    )
    if spec.resources is None:
        return spec
    # A pod-level limit stands in only where no container asks. Hugepages cannot be overcommitted.
    asked = _combine(spec, _requests, _requests) if spec.resources.limits else {}
    sums: ResourceList = {
        name: format_nanos(asked[name]) for name in ("cpu", "memory") if name in asked
    }
    requests = spec.resources.limits | sums | spec.resources.requests
    return replace(spec, resources=Resources(requests, spec.resources.limits))


def _combine(
    spec: PodSpec, running: Callable[[Container], Nanos], initial: Callable[[Container], Nanos]
) -> Nanos:
    """The larger of the steady state and the hungriest step of initialisation."""
    steady: Nanos = {}
    peak: Nanos = {}
    for container in spec.init_containers:
        if container.is_sidecar:
            _add(steady, running(container))
        else:
            step = initial(container)
            _add(step, steady)
            _raise_to(peak, step)
    for container in spec.containers:
        _add(steady, running(container))
    _raise_to(steady, peak)
    return steady


def _requests(container: Container) -> Nanos:
    return _exact(container.resources.requests)


def _limits(container: Container) -> Nanos:
    return _exact(container.resources.limits)


def _pod_level(resources: Mapping[str, Quantity]) -> Nanos:
    return {name: nanos(quantity) for name, quantity in resources.items() if _is_pod_level(name)}


def _is_pod_level(resource: str) -> bool:
    return resource in ("cpu", "memory") or resource.startswith("hugepages-")


def _exact(resources: Mapping[str, Quantity]) -> Nanos:
    return {name: nanos(quantity) for name, quantity in resources.items()}


def _rounded(values: Nanos) -> Amounts:
    return {name: round_up(name, value) for name, value in values.items() if value}


def _add(total: Nanos, more: Nanos) -> None:
    for name, value in more.items():
        total[name] = total.get(name, 0) + value


def _raise_to(total: Nanos, floor: Nanos) -> None:
    for name, value in floor.items():
        total[name] = max(total.get(name, 0), value)
