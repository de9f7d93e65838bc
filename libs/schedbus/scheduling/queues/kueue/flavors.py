"""Gives each pod set of a workload one flavor in each resource group, as Kueue's scheduler does."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from schedbus.model.kueue import ClusterQueue, ResourceFlavor, ResourceGroup
from schedbus.model.labels import satisfies
from schedbus.model.pod import PodSpec
from schedbus.model.quantity import Amounts
from schedbus.scheduling.queues.kueue.quotas import Cell, Member
from schedbus.scheduling.rules.node_selection import is_tolerated


class Ask(NamedTuple):
    """One pod set."""

    spec: PodSpec
    request: Amounts
    """Of all its pods."""


class Shortage(NamedTuple):
    cell: Cell
    needed: int
    """With the earlier pod sets' share."""
    available: int


@dataclass
class Assignment:
    flavors: list[dict[str, str]] = field(default_factory=list)
    """For each pod set, by resource. Where none has room, it is the one that comes closest."""
    refusal: str = ""
    """Why no amount of quota would do."""
    is_uncovered: bool = False
    shortage: Shortage | None = None
    has_spare_flavors: bool = False
    """Whether another flavor has room for some of the pods too."""


@dataclass(frozen=True)
class Assigner:
    queue: ClusterQueue
    member: Member
    flavors: Mapping[str, ResourceFlavor]

    def assign(self, asks: Sequence[Ask]) -> Assignment:
        found, taken = Assignment(), Counter[Cell]()
        groups = self.queue.spec.resource_groups
        covered = {name for group in groups for name in group.covered_resources}
        for spec, request in asks:
            if uncovered := {name for name, n in request.items() if n} - covered - {"pods"}:
                refusal = f"it has no quota for {min(uncovered)[:317]}"
                return Assignment(refusal=refusal, is_uncovered=True)
            chosen: dict[str, str] = {}
            for group in groups:
                if own := {n: request[n] for n in group.covered_resources if n in request}:
                    if not (suited := self._suited(spec, group)):
                        why = "suits the pods' selector, affinity and tolerations"
                        return Assignment(refusal=f"none of its flavors for {min(own)} {why}")
                    flavor = self._choose(suited, own, taken, found)
                    chosen |= dict.fromkeys(own, flavor)
                    taken.update({(flavor, name): amount for name, amount in own.items()})
            found.flavors.append(chosen)
        return found

    def _choose(
        self, suited: Sequence[str], request: Amounts, taken: Counter[Cell], found: Assignment
    ) -> str:
        def tightest(flavor: str) -> Shortage:
            cells = (((flavor, name), amount) for name, amount in request.items())
            lines = (Shortage(c, taken[c] + n, self.member.available(c)) for c, n in cells)
            return min(lines, key=_coverage)

        def borrows(flavor: str) -> bool:
            member, cells = self.member, [(flavor, name) for name in request]
            return any(
                member.usage[cell] + taken[cell] + request[cell[1]] > member.quota[cell]
                for cell in cells
            )

        lines = {flavor: tightest(flavor) for flavor in suited}
        found.has_spare_flavors |= sum(each.available > 0 for each in lines.values()) > 1
        fitting = [flavor for flavor, each in lines.items() if each.available >= each.needed]
        if self.queue.spec.flavor_fungibility.when_can_borrow == "TryNextFlavor":
            fitting.sort(key=borrows)
        if fitting:
            return fitting[0]
        closest = max(lines, key=lambda flavor: _coverage(lines[flavor]))
        found.shortage = found.shortage or lines[closest]
        return closest

    def _suited(self, spec: PodSpec, group: ResourceGroup) -> list[str]:
        flavors = filter(None, (self.flavors.get(each.name) for each in group.flavors))
        return [each.key for each in flavors if _suits(spec, each)]


def _coverage(line: Shortage) -> float:
    return line.available / line.needed if line.needed else float("inf")


def _suits(spec: PodSpec, flavor: ResourceFlavor) -> bool:
    """Of the pod's selector and affinity, only the keys that the flavor has are compared."""
    labels, tolerations = flavor.spec.node_labels, spec.tolerations + flavor.spec.tolerations
    taints = (each for each in flavor.spec.node_taints if each.effect != "PreferNoSchedule")
    terms = (
        all(satisfies(each, labels) for each in term.match_expressions if each.key in labels)
        for term in spec.node_affinity or ()
    )
    return (
        all(is_tolerated(taint, tolerations) for taint in taints)
        and all(labels.get(key, value) == value for key, value in spec.node_selector.items())
        and (not spec.node_affinity or any(terms))
    )
