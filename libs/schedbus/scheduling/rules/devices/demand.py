"""Claims as the search takes them: with their classes looked up, and their defaults filled in."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from schedbus.model.devices import (
    MAX_DEVICES,
    DeviceClassSpec,
    DeviceDemand,
    DeviceSelector,
    ExactRequest,
    ResourceClaimSpec,
)
from schedbus.model.pod import Toleration
from schedbus.model.quantity import NANO, nanos
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.rules.devices.cel_text import Fact
from schedbus.scheduling.rules.devices.selectors import Facts, fact_named, facts_of

CLAIM_COUNT = "count/resourceclaims.resource.k8s.io"
DEVICES_OF_CLASS = ".deviceclass.resource.k8s.io/devices"


@dataclass(frozen=True)
class Tie:
    """One of a claim's constraints."""

    claim: str
    number: int
    attribute: Fact
    distinct: bool

    def __str__(self) -> str:
        field = "distinctAttribute" if self.distinct else "matchAttribute"
        return f"{field} {self.attribute.domain}/{self.attribute.name}"


@dataclass(frozen=True, eq=False)
class Option:
    """One way to meet a request."""

    claim: str
    name: str
    class_name: str
    selectors: tuple[str, ...]
    count: int | None
    """None for all that match."""
    admin: bool
    tolerations: tuple[Toleration, ...]
    capacity: dict[str, int]
    ties: tuple[Tie, ...]


@dataclass(frozen=True, eq=False)
class Claim:
    """One that has yet to be allocated."""

    requests: tuple[tuple[Option, ...], ...]
    shared_as: str = ""
    """Its key, if pods share it. Otherwise each pod gets one."""


def options_of(claims: Sequence[Claim]) -> Iterator[Option]:
    return (option for claim in claims for request in claim.requests for option in request)


def facts_read_by(claims: Sequence[Claim], budget: Budget) -> Facts:
    """Raises NotModelledError."""
    options = list(options_of(claims))
    facts = facts_of({text for each in options for text in each.selectors}, budget)
    tied = {tie.attribute for each in options for tie in each.ties}
    return None if facts is None else facts | tied


def expressions(selectors: Sequence[DeviceSelector]) -> tuple[str, ...]:
    return tuple(each.cel.expression for each in selectors)


def class_names(spec: ResourceClaimSpec) -> list[str]:
    requests = spec.devices.requests
    return [each.device_class_name for one in requests for each in one.alternatives.values()]


def claim_of(
    name: str, spec: ResourceClaimSpec, classes: Mapping[str, DeviceClassSpec], shared_as: str = ""
) -> Claim:
    """`name` is the pod's for it. `classes` has all that it names."""
    ties = {
        Tie(
            name,
            number,
            fact_named("attributes", each.match_attribute or each.distinct_attribute),
            not each.match_attribute,
        ): each.requests
        for number, each in enumerate(spec.devices.constraints)
    }

    def option(path: str, asked: DeviceDemand) -> Option:
        names = {path, path.partition("/")[0]}
        return Option(
            claim=name,
            name=path,
            class_name=asked.device_class_name,
            selectors=expressions(classes[asked.device_class_name].selectors + asked.selectors),
            count=_count(asked),
            admin=isinstance(asked, ExactRequest) and asked.admin_access,
            tolerations=asked.tolerations,
            capacity={key: nanos(amount) for key, amount in asked.capacity.requests.items()},
            ties=tuple(tie for tie, over in ties.items() if not over or names.intersection(over)),
        )

    requests = (each.alternatives.items() for each in spec.devices.requests)
    return Claim(tuple(tuple(option(*each) for each in one) for one in requests), shared_as)


def quota_charge(spec: ResourceClaimSpec) -> Counter[str]:
    """In nanos. A claim is charged when it is created, for the most that it may get."""
    charge = Counter({CLAIM_COUNT: NANO})
    for request in spec.devices.requests:
        most: Counter[str] = Counter()
        for each in request.alternatives.values():
            line = each.device_class_name + DEVICES_OF_CLASS
            most[line] = max(most[line], (_count(each) or MAX_DEVICES) * NANO)
        charge += most
    return charge


def _count(asked: DeviceDemand) -> int | None:
    return None if asked.allocation_mode == "All" else asked.count or 1
