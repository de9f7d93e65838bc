"""A component of a query, checked and turned into the pod that the API server would store."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from schedbus.model.errors import InputError
from schedbus.model.estimates import MAX_REPLICAS, Component
from schedbus.model.pod import PodSpec, SpreadConstraint
from schedbus.model.qos import is_native, is_scheduled
from schedbus.model.quantity import Amounts, QuantityError, ResourceList, nanos
from schedbus.model.requests import spec_request, with_default_requests
from schedbus.scheduling.ports import HostPort, host_ports
from schedbus.scheduling.rules.numa.zones import ZoneRequest, claims_by_scope


@dataclass(frozen=True, eq=False)
class Shape:
    name: str
    namespace: str
    labels: dict[str, str]
    spec: PodSpec
    replicas: int
    request: Amounts
    ports: list[HostPort]
    one_per_node: bool
    partial: bool
    """Its labels, limits and containers are unknown."""

    @classmethod
    def of(cls, component: Component, *, partial: bool = False) -> "Shape":
        name = component.name[:253] or "the pod"
        replicas = 1 if component.replicas is None else component.replicas
        if not 0 <= replicas <= MAX_REPLICAS:
            raise InputError(f"{name}: replicas must be between 0 and {MAX_REPLICAS}")
        if fault := next(_faults(component.template.spec, partial), None):
            raise InputError(f"{name}: {fault}")
        spec = with_default_requests(component.template.spec)
        return cls(
            name=name,
            namespace=component.namespace or "default",
            labels=component.template.metadata.labels,
            spec=spec,
            replicas=replicas,
            request={key: value for key, value in spec_request(spec).items() if is_scheduled(key)},
            ports=host_ports(spec),
            one_per_node=component.one_per_node,
            partial=partial,
        )

    @cached_property
    def needs(self) -> Amounts:
        """Devices first and a pod slot last: of limits that tie, the first is the one named."""
        names = sorted(self.request, key=lambda name: (is_native(name), name))
        return {name: self.request[name] for name in names} | {"pods": 1}

    @cached_property
    def claims(self) -> dict[str, list[ZoneRequest]]:
        return {} if self.partial else claims_by_scope(self.spec)

    @property
    def unmodelled(self) -> Iterator[str]:
        """What may change the count for this pod, and that we cannot see."""
        spec = self.spec
        asked = (each.resources.requests for each in spec.containers + spec.init_containers)
        if not all("cpu" in each and "memory" in each for each in asked):
            yield "LimitRange defaults"
        if spec.priority_class_name if spec.priority is None else spec.priority > 0:
            yield "preemption"
        if spec.scheduler_name == "volcano":
            yield "Volcano queues"
        elif spec.scheduler_name not in ("", "default-scheduler"):
            yield f"rules of the scheduler {spec.scheduler_name[:253]}"


def hard_spread(spec: PodSpec) -> list[SpreadConstraint]:
    constraints = spec.topology_spread_constraints
    return [each for each in constraints if each.when_unsatisfiable != "ScheduleAnyway"]


def looks_at_pods(spec: PodSpec) -> bool:
    """Whether placing this pod depends on which pods run where."""
    return bool(spec.pod_affinity or spec.anti_affinity or hard_spread(spec) or host_ports(spec))


def _faults(spec: PodSpec, partial: bool) -> Iterator[str]:
    """What the API server would refuse, where going on would give a misleading count."""
    for path, resources in _resource_lists(spec):
        for name, quantity in resources.items():
            where = f"{path}.{name[:317]}"
            try:
                if nanos(quantity) < 0:
                    yield f"{where} is negative"
            except QuantityError as error:
                yield f"{where}: {error}"
            if not partial and not is_scheduled(name):
                yield f"{where} is not a resource such as cpu, memory or example.com/gpu"
    if not all(term.topology_key for term in spec.pod_affinity + spec.anti_affinity):
        yield "each term of a pod affinity or anti-affinity needs a topologyKey"
    if not all(each.topology_key and each.max_skew > 0 for each in hard_spread(spec)):
        yield "each of topologySpreadConstraints needs a topologyKey and a maxSkew above 0"


def _resource_lists(spec: PodSpec) -> Iterator[tuple[str, ResourceList]]:
    holders = [(f"containers[{i}].", each.resources) for i, each in enumerate(spec.containers)]
    holders += [
        (f"initContainers[{i}].", each.resources) for i, each in enumerate(spec.init_containers)
    ]
    if spec.resources:
        holders.append(("", spec.resources))
    for path, resources in holders:
        yield f"{path}resources.requests", resources.requests
        yield f"{path}resources.limits", resources.limits
    yield "overhead", spec.overhead
