"""How the claims of one new pod narrow the nodes for the next."""

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from operator import and_

import numpy as np

from schedbus.scheduling.capacity import Reason
from schedbus.scheduling.framework import Constraint
from schedbus.scheduling.memo import cached_property
from schedbus.scheduling.pod_set import PodSet
from schedbus.scheduling.rules.volumes.binder import (
    CAPACITY_USED,
    Binder,
    Bindings,
    follows_first_pod,
)
from schedbus.scheduling.rules.volumes.budgets import Budgets, find_budgets
from schedbus.scheduling.rules.volumes.claims import Claim, PodClaims
from schedbus.scheduling.rules.volumes.topology import NodeSet, as_set, rows_in
from schedbus.scheduling.state.nodes import Groups, Ints, Mask

CAPACITY = (
    "storage capacity limits the count, but the scheduler does not subtract new volumes from it, "
    "and may place pods whose volumes then cannot be made"
)


class Binding(Constraint):
    """Binds claims pod by pod. That is always right, and subclasses know their shortcuts."""

    def __init__(
        self, binder: Binder, pod_set: PodSet, claims: PodClaims, shared: Sequence[Claim]
    ) -> None:
        """`shared` has the shared claims that the first pod will bind."""
        self.moved_by, self.reopens = {pod_set}, bool(claims.named)
        self.reason = follows_first_pod([*shared, *claims.fresh][0])
        self._binder, self._claims, self._shared = binder, claims, shared
        self._placed = 0

    def allowed(self) -> Mask:
        groups = self._binder.alike(self._next_claims())
        return np.array(list(map(self.allows, groups.first_rows)), np.bool_)[groups.of_rows]

    def allows(self, row: int) -> bool:
        plan = self._binder.plan(self._next_claims(), row)
        if isinstance(plan, Bindings):
            return True
        self._note(plan)
        if plan.code == CAPACITY_USED:
            self._binder.cycle.doubts.add(CAPACITY)
        return False

    def add(self, row: int, count: int) -> None:
        for _ in range(count):
            if isinstance(plan := self._binder.plan(self._next_claims(), row), Bindings):
                self._binder.commit(plan)
            self._placed += 1

    def review(self, pods: Ints) -> None:
        """Called with where the pods ended up."""

    def _note(self, refusal: Reason) -> None:
        """Keep the cause that turned a node away last."""
        self.reason = refusal

    def _next_claims(self) -> list[Claim]:
        return [*self._shared, *self._claims.own(self._placed)]


class SharedBinding(Binding):
    """The first pod binds claims that all the pods use."""

    def first_choices(self) -> Groups | None:
        binder, claims = self._binder, self._shared
        if any(len(at) > 1 for each in claims for at in binder.supply(each).pools.values()):
            return None  # Between volumes of one size, the scheduler's choice is arbitrary.
        groups = binder.alike(claims)
        reaches = [_reach(binder.plan(claims, row)) for row in groups.first_rows]
        choosers: Counter[NodeSet | None] = Counter()
        for row, group in enumerate(groups.of_row):
            choosers[reaches[group]] |= 1 << row
        # A choice must open just the nodes on which it would be made.
        if any(reach not in (None, nodes) for reach, nodes in choosers.items()):
            return None
        return Groups.by(reaches[group] for group in groups.of_row)

    def _note(self, refusal: Reason) -> None:
        """The rule names what stops the first pod. What stops the others is always the same."""


class OwnBinding(Binding):
    """Each pod has claims of its own, and the volumes or the capacity for them run out."""

    _budgets: Budgets | None = None

    @cached_property
    def domains(self) -> Groups | None:
        self._budgets = find_budgets(self._binder, self._claims.fresh)
        if self._budgets is None:
            return None
        self.reason = self._budgets.reason or self.reason
        return self._budgets.domains

    def ceilings(self) -> Ints | None:
        return self._budgets.ceilings if self._budgets else None

    def review(self, pods: Ints) -> None:
        if self._budgets and self._budgets.capacity_ends(pods):
            self._binder.cycle.doubts.add(CAPACITY)

    def _note(self, refusal: Reason) -> None:
        if not (self._budgets and self._budgets.reason):
            self.reason = refusal


class OrdinalBinding(Binding):
    """A StatefulSet, some of whose next pods have their volumes already. They come in order."""

    @cached_property
    def domains(self) -> Groups | None:
        if self._fresh is None or self._reaches is None:
            return None
        columns = [self._fresh.domains.of_row]
        columns += (self._mask(nodes).tolist() for nodes in set(self._reaches.values()))
        return Groups.by(zip(*columns, strict=True))

    def fill(self, counts: Ints) -> Ints | None:
        fresh, reaches = self._fresh, self._reaches
        if fresh is None or reaches is None:
            return None
        usable, pods = as_set(counts > 0), np.zeros_like(counts)
        earlier: Counter[NodeSet] = Counter()
        for place in range(max(reaches) + 1):
            if place not in reaches and fresh.reason:
                return None
            nodes = reaches.get(place, fresh.open_nodes) & usable
            rows = rows_in(nodes)
            self._binder.cycle.budget.spend(20 + len(earlier) + len(rows) // 5)
            room = int(counts[rows].sum())
            if room <= sum(n for other, n in earlier.items() if other & nodes == other):
                self._explain(place, usable & ~nodes)
                return pods
            if room <= sum(n for other, n in earlier.items() if other & nodes):
                return None  # It fits only if the pods before it go elsewhere.
            earlier[nodes] += 1
            pods[rows[int((pods[rows] < counts[rows]).argmax())]] += 1
        if any(len(np.unique(fresh.domains.of_rows[rows_in(each)])) > 1 for each in earlier):
            return None  # What is left for the later pods depends on where these go.
        rest = fresh.share_out(counts - pods)
        if fresh.capacity_ends(rest):
            self._binder.cycle.doubts.add(CAPACITY)
        self._explain(max(reaches) + 1, usable & ~fresh.open_nodes)
        self.reason = fresh.reason or self.reason
        return pods + rest

    @cached_property
    def _fresh(self) -> Budgets | None:
        return find_budgets(self._binder, self._claims.fresh)

    @cached_property
    def _reaches(self) -> dict[int, NodeSet] | None:
        """By place, the nodes of each pod with a claim, unless one draws on what may run out."""
        reaches = {}
        for place, claims in self._claims.named.items():
            supplies = [self._binder.supply(each) for each in claims]
            if any(each.runs_out for each in supplies):
                return None
            reaches[place] = reduce(and_, (each.certain for each in supplies))
        return reaches

    def _explain(self, place: int, refused: NodeSet) -> None:
        """Name what keeps this pod off one of these nodes."""
        for row in rows_in(refused)[:1]:
            if isinstance(plan := self._binder.plan(self._claims.own(place), row), Reason):
                self.reason = plan

    def _mask(self, nodes: NodeSet) -> Mask:
        mask = np.zeros(len(self._binder.cycle.index), np.bool_)
        self._binder.cycle.budget.spend(len(mask) // 5)
        mask[rows_in(nodes)] = True
        return mask


def _reach(plan: Bindings | Reason) -> NodeSet | None:
    return reduce(and_, plan.reach.values(), -1) if isinstance(plan, Bindings) else None
