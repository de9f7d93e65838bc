"""What each queue may still have of each flavor, with what its cohorts lend."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from schedbus.model.kueue import ClusterQueue, Cohort, ResourceGroup
from schedbus.model.quantity import Quantity, readable_amounts

Cell = tuple[str, str]
"""A flavor and a resource."""


@dataclass(eq=False)
class Member:
    """A ClusterQueue or a Cohort. A cohort's amounts include what its children do not keep."""

    quota: defaultdict[Cell, int] = field(default_factory=lambda: defaultdict(int))
    usage: defaultdict[Cell, int] = field(default_factory=lambda: defaultdict(int))
    borrowing: dict[Cell, int] = field(default_factory=dict)
    lending: dict[Cell, int] = field(default_factory=dict)
    parent: "Member | None" = None

    def lineage(self) -> Iterator["Member"]:
        """Its ancestors, each once, even if their parents go round."""
        seen, member = set[Member](), self.parent
        while member and member not in seen:
            seen.add(member)
            yield member
            member = member.parent

    @property
    def is_in_a_cycle(self) -> bool:
        return [self, *self.lineage()][-1].parent is not None

    def kept(self, cell: Cell) -> int:
        """What it never lends."""
        return max(self.quota[cell] - self.lending[cell], 0) if cell in self.lending else 0

    def available(self, cell: Cell, *, if_idle: bool = False) -> int:
        """`if_idle` gives the most that it could ever have."""
        left = 0
        for member in reversed([self, *self.lineage()]):
            quota, usage = member.quota[cell], 0 if if_idle else member.usage[cell]
            if member.parent is None:
                left = quota - usage
                continue
            kept = member.kept(cell)
            if cell in member.borrowing:
                left = min(left, quota - kept - max(usage - kept, 0) + member.borrowing[cell])
            left += max(kept - usage, 0)
        return max(left, 0)


def members_of(queues: Iterable[ClusterQueue], cohorts: Iterable[Cohort]) -> dict[str, Member]:
    """The queues, by name. A cohort that has no object is a root with no quota."""
    parents: defaultdict[str, Member] = defaultdict(Member)
    for cohort in cohorts:
        member = _with_quotas(parents[cohort.key], cohort.spec.resource_groups)
        member.parent = parents[cohort.spec.parent_name] if cohort.spec.parent_name else None
    members = {}
    for queue in queues:
        member = members[queue.key] = _with_quotas(Member(), queue.spec.resource_groups)
        member.parent = parents[queue.cohort] if queue.cohort else None
        for flavor in queue.status.flavors_reservation:
            for each in flavor.resources:
                member.usage[flavor.name, each.name] = _amount(each.name, each.total)
    everyone = [*members.values(), *parents.values()]
    for member in sorted(everyone, key=lambda each: -len(list(each.lineage()))):
        if member.parent and not member.is_in_a_cycle:
            for cell in {*member.quota, *member.usage}:
                member.parent.quota[cell] += member.quota[cell] - member.kept(cell)
                member.parent.usage[cell] += max(member.usage[cell] - member.kept(cell), 0)
    return members


def _with_quotas(member: Member, groups: Iterable[ResourceGroup]) -> Member:
    for flavor in (each for group in groups for each in group.flavors):
        for line in flavor.resources:
            cell = flavor.name, line.name
            member.quota[cell] = _amount(line.name, line.nominal_quota)
            if line.borrowing_limit is not None:
                member.borrowing[cell] = _amount(line.name, line.borrowing_limit)
            if line.lending_limit is not None:
                member.lending[cell] = _amount(line.name, line.lending_limit)
    return member


def _amount(resource: str, quantity: Quantity) -> int:
    return readable_amounts({resource: quantity}).get(resource, 0)
