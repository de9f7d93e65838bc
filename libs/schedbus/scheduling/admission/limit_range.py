"""LimitRanges: their defaults, what validation then makes of the pod, and their bounds."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from schedbus.kinds.admission import LIMITRANGE
from schedbus.model.admission import LimitRangeItem
from schedbus.model.pod import Container, PodSpec, Resources
from schedbus.model.qos import is_native
from schedbus.model.quantity import NANO, ResourceList, format_nanos, is_bytes, nanos
from schedbus.model.requests import Nanos, exact_limits, exact_requests
from schedbus.scheduling.framework import AdmissionPlugin
from schedbus.scheduling.pod_set import PodSet

RIVAL_DEFAULTS = "two LimitRanges have different defaults, and the API server may take either"

_MILLI = NANO // 1000


class LimitRanger(AdmissionPlugin):
    kinds = (LIMITRANGE,)

    def admit(self, pod_set: PodSet) -> PodSet:
        found = self.cycle.objects(LIMITRANGE).find("namespace", pod_set.namespace)
        if not self.cycle.read[LIMITRANGE.name].known and not _states_all(pod_set.spec):
            self.cycle.ignored.add("LimitRange defaults")
        ranges = sorted(found, key=lambda each: each.key)
        size = 1 + len(pod_set.spec.containers + pod_set.spec.init_containers)
        self.cycle.budget.spend(100 * size * sum(len(each.spec.limits) for each in ranges))
        stated, culprit = pod_set.spec, ("Pod", "")
        for each in ranges:
            if (spec := with_defaults(pod_set.spec, each.spec.limits)) != pod_set.spec:
                if not pod_set.derived(_first_conflict):
                    culprit = ("LimitRange", each.key)
                pod_set = pod_set.changed(
                    containers=spec.containers, init_containers=spec.init_containers
                )
        for each in reversed(ranges):
            stated = with_defaults(stated, each.spec.limits)
        if ranges and _amounts(stated) != _amounts(pod_set.spec):
            self.cycle.doubts.add(RIVAL_DEFAULTS)
        if complaint := pod_set.derived(_first_conflict):
            return pod_set.refused(*culprit, complaint)
        for each in ranges:
            if complaint := next(violations(pod_set.spec, each.spec.limits), ""):
                return pod_set.refused("LimitRange", each.key, complaint)
        return pod_set


def with_defaults(spec: PodSpec, items: Sequence[LimitRangeItem]) -> PodSpec:
    """Within one LimitRange, a later item overrides an earlier one."""
    requests: ResourceList = {}
    limits: ResourceList = {}
    for item in items:
        if item.type == "Container":
            requests, limits = requests | item.default_request, limits | item.default

    def fill(containers: tuple[Container, ...]) -> tuple[Container, ...]:
        return tuple(
            replace(each, resources=Resources(requests | own.requests, limits | own.limits))
            for each in containers
            for own in [each.resources]
        )

    return replace(
        spec, containers=fill(spec.containers), init_containers=fill(spec.init_containers)
    )


def _first_conflict(spec: PodSpec) -> str:
    return next(conflicts(spec), "")


def conflicts(spec: PodSpec) -> Iterator[str]:
    """Amounts that contradict each other, which defaults can bring about."""
    for who, requests, limits in _amounts(spec):
        for name in sorted(requests.keys() & limits.keys()):
            request, limit = _shown(name, requests[name]), _shown(name, limits[name])
            if requests[name] > limits[name]:
                yield f"{who} requests {request}, which is above its limit of {limit}"
            elif requests[name] < limits[name] and not _can_overcommit(name):
                yield f"{who} requests {request}, which must equal its limit of {limit}"
    if spec.resources is None:
        return
    requests, limits = _exact(spec.resources.requests), _exact(spec.resources.limits)
    together = exact_requests(replace(spec, resources=None, overhead={}))
    for name, value in requests.items():
        if value > limits.get(name, value):
            yield f"the pod requests {_shown(name, value)}, which is above its limit"
        if value < together.get(name, 0):
            yield f"the pod requests {_shown(name, value)}, and its containers request more"
    for each in spec.containers:
        for name, value in _exact(each.resources.limits).items():
            if value > limits.get(name, value):
                yield f"{_title(each)} has a limit of {_shown(name, value)}, above the pod's"


def violations(spec: PodSpec, items: Sequence[LimitRangeItem]) -> Iterator[str]:
    bare = replace(spec, overhead={})
    for item in items:
        if item.type == "Container":
            for who, requests, limits in _amounts(spec):
                yield from _out_of_bounds(item, who, requests, limits)
        elif item.type == "Pod":
            yield from _out_of_bounds(item, "the pod", exact_requests(bare), exact_limits(bare))


def _out_of_bounds(item: LimitRangeItem, who: str, requests: Nanos, limits: Nanos) -> Iterator[str]:
    sides = {"request": requests, "limit": limits}
    for name, least in _exact(item.min).items():
        if name not in requests:
            yield f"{who} must request at least {_shown(name, least)}, and states none"
        for side, values in sides.items():
            if _millis(values.get(name, least)) < _millis(least):
                has = _shown(name, values[name])
                yield f"{who} has a {side} of {has}, and the minimum is {item.min[name]}"
    for name, most in _exact(item.max).items():
        if name not in limits:
            yield f"{who} needs a limit of at most {_shown(name, most)}, and states none"
        for side, values in sides.items():
            if _millis(values.get(name, most)) > _millis(most):
                has = _shown(name, values[name])
                yield f"{who} has a {side} of {has}, and the maximum is {item.max[name]}"
    for name, ratio in item.max_limit_request_ratio.items():
        request, limit = _millis(requests.get(name, 0)), _millis(limits.get(name, 0))
        if not (request and limit):
            yield f"{who} must state a request and a limit of {name}, for their ratio"
        elif limit / request * 1000 > _millis(nanos(ratio)):
            yield f"{who} has a {name} limit of more than {ratio} times its request"


def _states_all(spec: PodSpec) -> bool:
    asked = (each.resources.requests for each in spec.containers + spec.init_containers)
    return all("cpu" in each and "memory" in each for each in asked)


def _amounts(spec: PodSpec) -> list[tuple[str, Nanos, Nanos]]:
    return [
        (_title(each), _exact(each.resources.requests), _exact(each.resources.limits))
        for each in spec.containers + spec.init_containers
    ]


def _title(container: Container) -> str:
    return f"container {container.name[:63]}" if container.name else "the container"


def _can_overcommit(resource: str) -> bool:
    return is_native(resource) and not resource.startswith("hugepages-")


def _exact(resources: ResourceList) -> Nanos:
    return {name: nanos(quantity) for name, quantity in resources.items()}


def _millis(value: int) -> int:
    return -(-value // _MILLI)


def _shown(resource: str, value: int) -> str:
    return f"{format_nanos(value, binary=is_bytes(resource))} {resource}"
