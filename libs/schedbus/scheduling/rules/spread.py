"""`DoNotSchedule` topology spread, as kube-scheduler's PodTopologySpread filters it."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from schedbus.model.estimates import MAX_REPLICAS
from schedbus.model.labels import selects
from schedbus.model.node import Node
from schedbus.model.pod import SpreadConstraint
from schedbus.scheduling.budget import weight
from schedbus.scheduling.capacity import Reason
from schedbus.scheduling.framework import Constraint, Rule
from schedbus.scheduling.pod_set import Assignment, PodSet
from schedbus.scheduling.rules.node_selection import judge_for_pod, selection_misfit, taint_misfit
from schedbus.scheduling.state.nodes import NOWHERE, Groups, Ints, Mask, sums_before


class PodTopologySpread(Rule):
    cause = "pod-rules"

    def applies_to(self, pod_set: PodSet) -> bool:
        return not pod_set.partial and bool(_hard_constraints(pod_set))

    def repeats(self, assignments: Sequence[Assignment], most: int) -> int:
        return most

    def constraints(self, pod_set: PodSet) -> list[Constraint]:
        hard = _hard_constraints(pod_set)
        keys = [HasLabel(each.topology_key, self.cycle.domains(each.topology_key)) for each in hard]
        labelled = np.logical_and.reduce([each.allowed() for each in keys])
        return [*keys, *(self._skew(pod_set, each, labelled) for each in hard)]

    def _skew(self, pod_set: PodSet, constraint: SpreadConstraint, labelled: Mask) -> "MaxSkew":
        cycle, spec = self.cycle, pod_set.spec

        def takes_part(node: Node) -> bool:
            if constraint.node_taints_policy == "Honor" and taint_misfit(spec, node):
                return False
            return constraint.node_affinity_policy == "Ignore" or (
                selects(cycle.selector, node.metadata.labels) and not selection_misfit(spec, node)
            )

        selector = cycle.with_own_labels(
            constraint.label_selector, pod_set, constraint.match_label_keys
        )
        if any(
            pod.metadata.namespace == pod_set.namespace and selects(selector, pod.metadata.labels)
            for _, pod in cycle.nominated
        ):
            cycle.doubts.add("a nominated pod will count for the spread once it is bound")
        if selector and not (selector.match_labels or selector.match_expressions):
            selector = None  # Here alone, an empty selector counts no bound pod.
        cycle.budget.spend(weight(selector) * len(cycle.pod_sets) + len(labelled) // 5)
        rows = [
            row
            for row, pod in cycle.selected_pods(selector, [pod_set.namespace])
            if pod.metadata.deletion_timestamp is None
        ]
        moved_by = {
            other
            for other in cycle.pod_sets
            if other.namespace == pod_set.namespace and selects(selector, other.labels)
        }
        groups, verdicts = judge_for_pod(cycle, spec, takes_part)
        return MaxSkew(
            constraint,
            cycle.domains(constraint.topology_key),
            labelled & np.array(verdicts, dtype=np.bool_)[groups.of_rows],
            np.bincount(np.array(rows, dtype=np.int64), minlength=len(labelled)),
            moved_by,
            counts_itself=pod_set in moved_by,
        )


def _hard_constraints(pod_set: PodSet) -> list[SpreadConstraint]:
    constraints = pod_set.spec.topology_spread_constraints
    return [each for each in constraints if each.when_unsatisfiable != "ScheduleAnyway"]


class MaxSkew(Constraint):
    """Keeps a pod out of the domains that are too far ahead of the emptiest one."""

    reopens = True
    domains: Groups

    def __init__(
        self,
        constraint: SpreadConstraint,
        domains: Groups,
        counted: Mask,
        matching: Ints,
        moved_by: set[PodSet],
        *,
        counts_itself: bool,
    ) -> None:
        """`counted` has the nodes that take part, and `matching` each node's matching pods."""
        key = constraint.topology_key[:317]
        self.reason = Reason("spread", "max-skew", f"topology spread over {key}", curable=True)
        self.domains, self.moved_by = domains, moved_by
        self._counted = counted
        self._live = np.flatnonzero(domains.sum(counted.astype(np.int64)))
        self._lead = min(constraint.max_skew, MAX_REPLICAS) - counts_itself
        # With too few domains the scheduler supposes one more, which stays empty.
        self._short = len(self._live) < max(constraint.min_domains or 1, 1)
        self._set_counts(domains.sum(matching * counted))

    def _set_counts(self, counts: Ints) -> None:
        self._counts: list[int] = counts.tolist()
        levels, sizes = np.unique_counts(counts[self._live])
        self._sizes = Counter(dict(zip(levels.tolist(), sizes.tolist(), strict=True)))
        """How many of the domains that take part have each count."""
        self._least: int = 0 if self._short else min(self._sizes)

    def allowed(self) -> Mask:
        counts = np.array(self._counts, dtype=np.int64)[self.domains.of_rows]
        allowed: Mask = (counts <= self._least + self._lead) & (self.domains.of_rows != NOWHERE)
        return allowed

    def allows(self, row: int) -> bool:
        domain = self.domains.of_row[row]
        return domain != NOWHERE and self._counts[domain] <= self._least + self._lead

    def add(self, row: int, count: int) -> None:
        if not self._counted[row]:
            return
        domain = self.domains.of_row[row]
        before = self._counts[domain]
        self._counts[domain] += count
        self._sizes[before + count] += 1
        self._sizes[before] -= 1
        if not self._sizes[before]:
            del self._sizes[before]
            if before == self._least and not self._short:
                self._least = min(self._sizes)

    def in_a_row(self, rows: Ints) -> int:
        counts, domains = np.array(self._counts, dtype=np.int64), self.domains.of_rows[rows]
        adds = self._counted[rows].astype(np.int64)
        found = counts[domains] + sums_before(domains, adds)
        # The least count rises with the pod that lifts the last domain above it.
        to_lift = np.searchsorted(np.sort(counts[self._live]), found, side="right")
        lifts = adds * (sums_before(found, adds) + 1 == to_lift) * (not self._short)
        least = self._least + np.cumsum(lifts) - lifts
        refused = (found > least + self._lead) | (domains == NOWHERE)
        return int(refused.argmax()) if refused.any() else len(rows)

    def add_each(self, rows: Ints) -> None:
        added = np.zeros(len(self._counted), np.int64)
        added[rows] = self._counted[rows]
        self._set_counts(self.domains.sum(added) + self._counts)

    def fill(self, counts: Ints) -> Ints:
        """Where pods that this rule counts end up, if no other rule moves as they are placed.

        In any order they stop when the emptiest domain is full and the rest are as far ahead as
        they may be.
        """
        held = np.array(self._counts, dtype=np.int64)
        least = 0 if self._short else (held + self.domains.sum(counts))[self._live].min()
        shares = least + self._lead + 1 - held
        pods: Ints = np.clip(shares[self.domains.of_rows] - self.domains.before(counts), 0, counts)
        return pods

    def shared_state(self) -> bytes:
        return np.array(self._counts, dtype=np.int64).tobytes()


class HasLabel(Constraint):
    """A pod that spreads over a label goes only to nodes that have it."""

    def __init__(self, key: str, domains: Groups) -> None:
        self.reason = Reason("spread", "no-topology-label", f"no label {key[:317]} to spread over")
        self._labelled: Mask = domains.of_rows != NOWHERE

    def allowed(self) -> Mask:
        return self._labelled

    def allows(self, row: int) -> bool:
        return bool(self._labelled[row])

    def add(self, row: int, count: int) -> None:
        """No pod changes a node's labels."""
