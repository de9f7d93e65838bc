"""How many more fit, and why not more: the answer to a query, from as many passes as it needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import chain
from typing import Any

import msgspec

from schedbus.kinds import Kind
from schedbus.kinds.reservations import RESERVATION
from schedbus.model.errors import InputError
from schedbus.model.estimates import (
    MAX_PAGE,
    MAX_REPLICAS,
    Estimate,
    EstimateQuery,
    Preemption,
)
from schedbus.model.labels import parse_selector
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.cycle import CycleState, KindView
from schedbus.scheduling.framework import Profile
from schedbus.scheduling.holds import MAX_COMPONENTS, Hold, holds_in
from schedbus.scheduling.pod_set import total_request
from schedbus.scheduling.solve.evaluate import Evaluation, evaluate
from schedbus.scheduling.solve.preemption import likely_victims, preempting_priority
from schedbus.scheduling.solve.report import describe_nodes
from schedbus.scheduling.solve.verdict import add_verdict
from schedbus.scheduling.state.cluster import ClusterState

MAX_QUERY_BYTES = 256 * 1024


@dataclass(frozen=True)
class Cluster:
    """What to answer from."""

    profile: Profile
    state: ClusterState
    view_of: Callable[[Kind[Any]], KindView] = lambda kind: KindView()
    name: str = ""
    now: Callable[[], datetime] = lambda: datetime.now(UTC)
    holds: Sequence[Hold] | None = None
    """The reservations to count, if not those that are granted."""

    def holds_in_force(self, cycle: CycleState) -> Sequence[Hold]:
        """Where Leases are not watched none can be granted, so that is no gap in an answer."""
        if self.holds is not None:
            return self.holds
        if not self.view_of(RESERVATION).watched or not cycle.objects(RESERVATION):
            return ()
        cycle.budget.spend(20 * len(cycle.objects(RESERVATION)))
        found = holds_in(self.state, self.now())
        return [each for each in found if each.lease.is_granted and (each.unbound or not each.pods)]

    def cycle(self, budget: Budget, *, allow_stale: bool = False) -> CycleState:
        return CycleState(self.state, budget, view_of=self.view_of, allow_stale=allow_stale)

    def fork(self) -> "Cluster":
        """The same, and it stays so whatever happens to this one."""
        views = {kind: self.view_of(kind) for kind in self.profile.kinds}
        return replace(self, state=self.state.fork(), view_of=views.__getitem__)


def check_query(query: EstimateQuery) -> int:
    """Refuse a query that is out of bounds, before any work. Returns its size in bytes."""
    if (size := len(msgspec.json.encode(query))) > MAX_QUERY_BYTES:
        raise InputError(f"a query may have at most {MAX_QUERY_BYTES} bytes, and this has {size}")
    if len(query.components) != 1 and not query.together:
        raise InputError("a query needs exactly one component, unless `together` is set")
    if len(query.components) > MAX_COMPONENTS:
        raise InputError(f"a set may have at most {MAX_COMPONENTS} components")
    if not query.together and query.components[0].exclusive:
        raise InputError("exclusive groups are counted in whole sets: set `together`")
    if not 0 <= (query.wanted_sets or 0) <= MAX_REPLICAS:
        raise InputError(f"wantedSets must be between 0 and {MAX_REPLICAS}")
    if not 0 <= query.limit <= MAX_PAGE:
        raise InputError(f"limit must be between 0 and {MAX_PAGE}")
    return size


def estimate(query: EstimateQuery, cluster: Cluster, budget: Budget | None = None) -> Estimate:
    """Raises InputError for a query that is wrong, or that takes more than the budget."""
    budget = budget or Budget()
    budget.spend(4 * check_query(query))
    selector = parse_selector(query.selector)
    cycle = CycleState(cluster.state, budget, selector, cluster.view_of, query.allow_stale)
    holds = cluster.holds_in_force(cycle)
    components = chain(query.components, *query.assumed, *(each.components for each in holds))
    has_volumes = any(each.has_volumes for each in components)
    profile = cluster.profile if has_volumes else cluster.profile.without_volumes

    def ask(state: ClusterState = cluster.state, flipped: str = "") -> Evaluation:
        return evaluate(query, profile, cycle.afresh(state, flipped), holds)

    found = evaluate(query, profile, cycle, holds)
    guesses = found.cycle.guesses
    doubts = found.doubts | {why for why in guesses if ask(flipped=why).replicas != found.replicas}
    answer = Estimate(
        replicas=found.replicas,
        exact=not doubts,
        inexact=sorted(doubts),
        wanted=query.wanted_sets if query.together else query.components[0].replicas,
        request=total_request(found.unit),
        nodes={},
        limited_by={},
        excluded={},
        fit_on_nodes=found.sets.whole,
        quota=found.quota,
        queue=found.queue,
        refusal=found.refusal,
        with_preemption=found.replicas,
        ignored=[],
        warnings=sorted(found.cycle.warnings) if found.replicas else [],
        cluster=cluster.name,
        as_of=None,
        stale=False,
    )
    if found.unit:
        describe_nodes(answer, query, found.cycle.index.names, found.sets)
        add_verdict(answer, query, found)
    # A pod must be admitted before it can preempt.
    limited_by_nodes = not found.refusal and found.sets.whole == found.replicas
    may_preempt = limited_by_nodes and not found.has_own_scheduler
    if may_preempt and (below := preempting_priority(found.cycle, found.unit)) is not None:
        evicted = ask(cluster.state.without_priorities_below(below, budget))
        _describe_preemption(answer, found, evicted, profile, below)
    _describe_sources(answer, query, found.cycle)
    return answer


def _describe_preemption(
    answer: Estimate, found: Evaluation, evicted: Evaluation, profile: Profile, below: int
) -> None:
    answer.with_preemption = max(evicted.replicas, found.replicas)
    same_claims = found.cycle.claim_users == evicted.cycle.claim_users
    exact = answer.exact and not evicted.doubts and same_claims and _ties(found) == _ties(evicted)
    answer.preemption = Preemption(exact=exact, victims=[])
    if (short := min(answer.wanted or 1, answer.with_preemption) - found.replicas) > 0:
        pod_set, size = max(found.unit.items(), key=lambda each: each[1])
        cycle, rules = found.cycle, profile.rules
        answer.preemption.victims = likely_victims(cycle, rules, pod_set, below, short * size)


def _ties(each: Evaluation) -> list[bytes]:
    """If evictions leave these alone, each node gains just what its own evictions give it."""
    if not any(each.placement.constraints.values()):
        return []
    constraints = chain.from_iterable(each.new_placement().constraints.values())
    return [state for one in constraints if (state := one.shared_state())]


def _describe_sources(answer: Estimate, query: EstimateQuery, cycle: CycleState) -> None:
    answer.as_of, answer.stale = cycle.freshness()
    carried = {name for each in query.components for name in each.beyond_old_caches}
    answer.ignored = sorted(cycle.ignored | (set(query.ignored) - carried))
