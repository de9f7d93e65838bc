"""Pods of one shape, as the API server would store them."""

from dataclasses import dataclass
from functools import cached_property

from schedbus.model.errors import InputError
from schedbus.model.estimates import MAX_REPLICAS, Component
from schedbus.model.pod import PodSpec
from schedbus.model.qos import is_scheduled
from schedbus.model.quantity import Amounts
from schedbus.model.requests import spec_request, with_default_requests
from schedbus.model.validation import pod_spec_faults


@dataclass(frozen=True, eq=False)
class PodSet:
    component: Component
    """As the query has it."""
    spec: PodSpec
    """With defaults filled in, and whatever admission has added."""
    partial: bool = False
    """Its labels, limits and containers are unknown."""

    @classmethod
    def of(cls, component: Component, *, partial: bool = False) -> "PodSet":
        """Raises InputError for what the API server would refuse."""
        name, spec = _name(component), component.template.spec
        if not 0 <= (component.replicas or 0) <= MAX_REPLICAS:
            raise InputError(f"{name}: replicas must be between 0 and {MAX_REPLICAS}")
        if fault := next(pod_spec_faults(spec, partial=partial), None):
            raise InputError(f"{name}: {fault}")
        return cls(component, with_default_requests(spec), partial)

    @property
    def name(self) -> str:
        return _name(self.component)

    @property
    def namespace(self) -> str:
        return self.component.namespace or "default"

    @property
    def labels(self) -> dict[str, str]:
        return self.component.template.metadata.labels

    @property
    def replicas(self) -> int:
        return 1 if self.component.replicas is None else self.component.replicas

    @cached_property
    def request(self) -> Amounts:
        return {name: n for name, n in spec_request(self.spec).items() if is_scheduled(name)}


def _name(component: Component) -> str:
    return component.name[:253] or "the pod"
