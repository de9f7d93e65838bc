"""How many pods, each with new claims of its own, the volumes and the capacity suffice for."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from schedbus.model.estimates import MAX_REPLICAS
from schedbus.scheduling.capacity import Reason
from schedbus.scheduling.rules.volumes.binder import CAPACITY_USED, Binder, Bindings
from schedbus.scheduling.rules.volumes.claims import Claim
from schedbus.scheduling.rules.volumes.topology import NodeSet, as_set
from schedbus.scheduling.state.nodes import Groups, Ints

_CLOSED, _ENDLESS = "closed", "endless"


@dataclass(frozen=True)
class Budgets:
    domains: Groups
    """Groups of nodes that draw on nothing in common."""
    ceilings: Ints
    endings: dict[int, Reason]
    """What runs out, in each domain in which something does."""

    @property
    def reason(self) -> Reason | None:
        """The commonest ending."""
        return next((why for why, _ in Counter(self.endings.values()).most_common(1)), None)

    @property
    def open_nodes(self) -> NodeSet:
        return as_set(self.ceilings[self.domains.of_rows] > 0)

    def share_out(self, counts: Ints) -> Ints:
        ceilings = self.ceilings[self.domains.of_rows]
        pods: Ints = np.clip(ceilings - self.domains.before(counts), 0, counts)
        return pods

    def capacity_ends(self, pods: Ints) -> bool:
        """Whether these pods use up a storage capacity."""
        full = self.domains.sum(pods) >= self.ceilings
        return any(full[at] and why.code == CAPACITY_USED for at, why in self.endings.items())


def find_budgets(binder: Binder, claims: Sequence[Claim]) -> Budgets | None:
    """None if nodes that differ draw on the same thing, so that the order of the pods matters."""
    groups, scratch = binder.alike(claims), binder.fork()
    users: defaultdict[Hashable, set[int]] = defaultdict(set)
    labels: list[Hashable] = []
    ceilings: dict[Hashable, int] = {_CLOSED: 0, _ENDLESS: MAX_REPLICAS}
    endings: dict[int, Reason] = {}
    for group, row in enumerate(groups.first_rows):
        if not isinstance(binder.plan(claims, row), Bindings):
            labels.append(_CLOSED)
            continue
        for source in _sources(binder, claims, row):
            users[source].add(group)
        if ending := scratch.exhaust(claims, row):
            ceilings[group], endings[group] = min(ending[0], MAX_REPLICAS), ending[1]
        labels.append(group if ending else _ENDLESS)
    if any(len(each) > 1 and any(group in endings for group in each) for each in users.values()):
        return None
    domains = Groups.by(labels[group] for group in groups.of_row)
    return Budgets(
        domains,
        np.array([*(ceilings[label] for label in dict.fromkeys(labels)), 0], np.int64),
        {domains.numbers[group]: why for group, why in endings.items()},
    )


def _sources(binder: Binder, claims: Sequence[Claim], row: int) -> Iterator[Hashable]:
    for claim in claims:
        supply = binder.supply(claim)
        yield from ((claim.class_name, pool.nodes) for pool in supply.pools.get(row, ()))
        yield from (supply.allowances or {}).get(row, ())
