"""The cluster as it would be with some new pods on it, by all the rules together."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from schedbus.model.estimates import MAX_REPLICAS
from schedbus.scheduling.capacity import NodeCapacity
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.framework import Constraint, Rule
from schedbus.scheduling.memo import cached_property
from schedbus.scheduling.pod_set import Assignment, PodSet
from schedbus.scheduling.state.nodes import Ints, Mask


class Placement:
    def __init__(self, cycle: CycleState, rules: Iterable[type[Rule]]) -> None:
        self.cycle = cycle
        self._every_rule = [rule(cycle) for rule in rules]
        self._rules = {
            pod_set: [rule for rule in self._every_rule if rule.applies_to(pod_set)]
            for pod_set in cycle.pod_sets
        }
        self._by_rule = {
            pod_set: {rule: rule.constraints(pod_set) for rule in rules}
            for pod_set, rules in self._rules.items()
        }
        self.constraints = {
            pod_set: [each for found in by_rule.values() for each in found]
            for pod_set, by_rule in self._by_rule.items()
        }
        self._moves: dict[PodSet, list[Constraint]] = {each: [] for each in cycle.pod_sets}
        """The constraints, of any set, that a new pod of this set bears on."""
        for constraints in self.constraints.values():
            for constraint in constraints:
                for pod_set in constraint.moved_by:
                    self._moves[pod_set].append(constraint)
        for each in cycle.earlier:
            self.add(*each)

    @cached_property
    def _counting(self) -> dict[PodSet, list[Rule]]:
        return {key: [e for e in rules if e.counts_pods] for key, rules in self._rules.items()}

    def rules_of(self, pod_set: PodSet) -> Mapping[Rule, Sequence[Constraint]]:
        """Those that apply to a set, each with its constraints."""
        return self._by_rule[pod_set]

    def capacity(self, pod_set: PodSet) -> NodeCapacity:
        """Each node's room, before any constraint."""
        self.cycle.budget.spend(20 + len(self.cycle.index) // 100)
        capacity = NodeCapacity(len(self.cycle.index))
        for rule in self._rules[pod_set]:
            rule.limit(pod_set, capacity)
        return capacity

    def room(self, pod_set: PodSet, row: int, wanted: int) -> int:
        """What is left, up to `wanted`, on a row that had room in `capacity`."""
        self.cycle.budget.spend(2)
        for rule in self._counting[pod_set]:
            if not (wanted := rule.room(pod_set, row, wanted)):
                break
        return wanted

    def add(self, pod_set: PodSet, row: int, count: int) -> None:
        self.cycle.budget.spend(2 + 2 * len(self._moves[pod_set]))
        for rule in self._counting[pod_set]:
            rule.add(pod_set, row, count)
        for constraint in self._moves[pod_set]:
            constraint.add(row, count)

    def repeat(self, assignments: Sequence[Assignment], most: int) -> int:
        """Add the same pods again, as often as every rule is sure that they fit."""
        if any(self._moves[each.pod_set] for each in assignments):
            return 0
        for rule in self._every_rule:
            own = [each for each in assignments if rule in self._rules[each.pod_set]]
            if own and not (most := rule.repeats(own, most)):
                return 0
        for pod_set, row, count in assignments:
            self.add(pod_set, row, count * most)
        return most

    def room_beside(self, pod_set: PodSet, rivals: Mapping[PodSet, Ints]) -> Ints:
        """By row, room that no rule would take away if these other pods were added there."""
        rules, size = self._rules[pod_set], len(self.cycle.index)
        self.cycle.budget.spend(len(rules) * len(rivals) * (10 + size // 200))
        counts = np.full(size, MAX_REPLICAS, dtype=np.int64)
        for rule in rules:
            own = {each: pods for each, pods in rivals.items() if rule in self._rules[each]}
            if own and (left := rule.room_beside(pod_set, own)) is not None:
                counts = np.minimum(counts, left)
        return counts

    def outlasts(self, pod_set: PodSet, rows: Mask, pods: Mapping[PodSet, int]) -> bool:
        """Whether all these pods together are too few to use up these rows' room for one set."""
        rules = self._counting[pod_set]
        self.cycle.budget.spend(len(pods) + len(rows) // 20)
        return len(rules) == 1 and rules[0].outlasts(pod_set, rows, pods)

    def is_kept_by_rules(self, pod_set: PodSet) -> bool:
        return any(rule.keeps_own_count(pod_set) for rule in self._rules[pod_set])

    def review(self, pod_sets: Iterable[PodSet], pods: Ints) -> None:
        for pod_set in pod_sets:
            for rule in self._rules[pod_set]:
                rule.review(pod_set, pods)

    def charges(self, pod_set: PodSet) -> dict[str, int]:
        total: dict[str, int] = {}
        for rule in self._rules[pod_set]:
            for line, amount in rule.charges(pod_set).items():
                total[line] = total.get(line, 0) + amount
        return total

    def shared_charges(self) -> dict[str, Mapping[str, int]]:
        found = (rule.shared_charges(s) for s, rules in self._rules.items() for rule in rules)
        return {key: charge for each in found for key, charge in each.items()}
