"""Pods of one shape, as the API server would store them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

from msgspec import structs

from schedbus.model.errors import InputError
from schedbus.model.estimates import MAX_REPLICAS, AdmissionRefusal, Component
from schedbus.model.pod import PodSpec
from schedbus.model.qos import is_scheduled
from schedbus.model.quantity import Amounts
from schedbus.model.requests import spec_request, with_default_requests
from schedbus.model.reservations import LABEL as RESERVATION_LABEL
from schedbus.model.validation import pod_spec_faults
from schedbus.scheduling.memo import cached_property, notes_on

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class PodSet:
    component: Component
    """As the query has it."""
    spec: PodSpec
    """With defaults filled in, and whatever admission has added."""
    partial: bool = False
    """Its labels, limits and containers are unknown."""
    refusal: AdmissionRefusal | None = None
    exists: bool = False
    """These are not more pods like the template, but stored ones, of which it is the first."""

    @classmethod
    def of(cls, component: Component, *, partial: bool = False) -> "PodSet":
        """Raises InputError for what the API server would refuse."""
        name, spec = _name(component), component.template.spec
        if not 0 <= (component.replicas or 0) <= MAX_REPLICAS:
            raise InputError(f"{name}: replicas must be between 0 and {MAX_REPLICAS}")
        notes, key = notes_on(spec), (with_default_requests, partial)
        if key not in notes:
            if fault := next(pod_spec_faults(spec, partial=partial), None):
                raise InputError(f"{name}: {fault}")
            notes[key] = with_default_requests(spec)
        return cls(component, notes[key], partial, component.refusal)

    def derived(self, derive: Callable[[PodSpec], T]) -> T:
        """What follows from the spec alone. Questions about the same pods share it: change none."""
        if derive not in (notes := self._notes):
            notes[derive] = derive(self.spec)
        found: T = notes[derive]
        return found

    @cached_property
    def _notes(self) -> dict[object, Any]:
        return notes_on(self.spec)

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
    def reservation(self) -> str:
        """The key of the one whose place these pods would take, if any."""
        name = self.labels.get(RESERVATION_LABEL)
        return f"{self.namespace}/{name}" if name else ""

    @property
    def replicas(self) -> int:
        return 1 if self.component.replicas is None else self.component.replicas

    @property
    def is_final(self) -> bool:
        """Whether admission has no more to do with it."""
        if self.partial or self.refusal or self.component.admitted is not None:
            return bool(self.partial or self.refusal or self.component.admitted)
        stated = self.component.template.spec
        return stated.priority is not None or bool(
            stated.overhead and not stated.runtime_class_name
        )

    def changed(self, **spec: Any) -> "PodSet":
        changed = structs.replace(self.spec, **spec)
        return PodSet(self.component, changed, self.partial, self.refusal, self.exists)

    def refused(self, kind: str, name: str, complaint: str) -> "PodSet":
        refusal = AdmissionRefusal(pods=self.name, kind=kind, name=name[:317], reason=complaint)
        return replace(self, refusal=refusal)

    def selecting(self, labels: Mapping[str, str], kind: str, name: str) -> "PodSet":
        """With the node selector of this object merged into its own, or refused if they clash."""
        own = self.spec.node_selector
        for key, value in labels.items():
            if own.get(key, value) != value:
                return self.refused(kind, name, f"it selects nodes by another value of {key[:317]}")
        return self.changed(node_selector={**own, **labels})

    def with_replicas(self, replicas: int) -> "PodSet":
        return replace(self, component=structs.replace(self.component, replicas=replicas))

    @cached_property
    def request(self) -> Amounts:
        return self.derived(scheduled_request)


class Assignment(NamedTuple):
    """Some new pods on one node."""

    pod_set: PodSet
    row: int
    pods: int


def scheduled_request(spec: PodSpec) -> Amounts:
    return {name: n for name, n in spec_request(spec).items() if is_scheduled(name)}


def total_request(pods: Mapping[PodSet, int]) -> Amounts:
    request: Amounts = {}
    for pod_set, size in pods.items():
        for name, amount in pod_set.request.items():
            request[name] = request.get(name, 0) + amount * size
    return request


def _name(component: Component) -> str:
    return component.name[:253] or "the pod"
