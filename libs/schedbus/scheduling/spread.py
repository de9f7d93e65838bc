"""`DoNotSchedule` topology spread, as kube-scheduler's PodTopologySpread filters it."""

from collections import Counter

import numpy as np

from schedbus.model.estimates import MAX_REPLICAS
from schedbus.model.labels import selects
from schedbus.model.node import Node
from schedbus.model.pod import SpreadConstraint
from schedbus.scheduling.budget import weight
from schedbus.scheduling.fit import selection_misfit, taint_misfit
from schedbus.scheduling.layout import NOWHERE, Groups, Ints, Mask
from schedbus.scheduling.rooms import Reason
from schedbus.scheduling.scene import Rule, Scene
from schedbus.scheduling.shape import Shape, hard_spread


class Spread:
    """Keeps a pod out of the domains that are too far ahead of the emptiest one."""

    def __init__(
        self,
        constraint: SpreadConstraint,
        domains: Groups,
        counted: Mask,
        matching: Ints,
        moved_by: set[Shape],
        *,
        counts_itself: bool,
    ) -> None:
        """`counted` has the nodes that take part, and `matching` each node's matching pods."""
        key = constraint.topology_key[:317]
        self.reason = Reason(f"topology spread over {key}", f"topology spread over {key}")
        self.domains, self.moved_by = domains, moved_by
        self._counted = counted
        self._counts: list[int] = domains.sum(matching * counted).tolist()
        self._live = np.unique(domains.of_rows[counted])
        self._lead = min(constraint.max_skew, MAX_REPLICAS) - counts_itself
        # With too few domains the scheduler supposes one more, which stays empty.
        self._short = len(self._live) < max(constraint.min_domains or 1, 1)
        self._sizes = Counter(self._counts[domain] for domain in self._live)
        self._least = 0 if self._short else min(self._sizes)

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

    def fill(self, rooms: Ints) -> Ints:
        """Where pods that this rule counts end up, if no other rule moves as they are placed.

        In any order they stop when the emptiest domain is full and the rest are as far ahead as
        they may be.
        """
        counts = np.array(self._counts, dtype=np.int64)
        least = 0 if self._short else (counts + self.domains.sum(rooms))[self._live].min()
        shares = least + self._lead + 1 - counts
        pods: Ints = np.clip(shares[self.domains.of_rows] - self.domains.before(rooms), 0, rooms)
        return pods


class HasLabel:
    """A pod that spreads over a label goes only to nodes that have it."""

    def __init__(self, key: str, domains: Groups) -> None:
        self.reason = Reason(*[f"no label {key[:317]} to spread over"] * 2)
        self.moved_by: set[Shape] = set()
        self._labelled: Mask = domains.of_rows != NOWHERE

    def allowed(self) -> Mask:
        return self._labelled

    def allows(self, row: int) -> bool:
        return bool(self._labelled[row])

    def add(self, row: int, count: int) -> None:
        """No pod changes a node's labels."""


def spread_rules(scene: Scene, shape: Shape) -> list[Rule]:
    constraints = hard_spread(shape.spec)
    if not constraints:
        return []
    keys = [HasLabel(each.topology_key, scene.domains(each.topology_key)) for each in constraints]
    labelled = np.logical_and.reduce([each.allowed() for each in keys])
    return [*keys, *(_spread(scene, shape, each, labelled) for each in constraints)]


def _spread(scene: Scene, shape: Shape, constraint: SpreadConstraint, labelled: Mask) -> Spread:
    def takes_part(node: Node) -> bool:
        if constraint.node_taints_policy == "Honor" and taint_misfit(shape.spec, node):
            return False
        return constraint.node_affinity_policy == "Ignore" or (
            selects(scene.selector, node.metadata.labels) and not selection_misfit(shape.spec, node)
        )

    selector = scene.with_own_labels(constraint.label_selector, shape, constraint.match_label_keys)
    if selector and not (selector.match_labels or selector.match_expressions):
        selector = None  # Here alone, an empty selector counts no pod.
    steps = weight(selector)
    scene.budget.spend(steps * len(scene.shapes) + len(labelled))
    rows = [
        row
        for row, pod in scene.residents(1 + steps)
        if pod.metadata.namespace == shape.namespace
        and pod.metadata.deletion_timestamp is None
        and selects(selector, pod.metadata.labels)
    ]
    moved_by = {
        other
        for other in scene.shapes
        if other.namespace == shape.namespace and selects(selector, other.labels)
    }
    groups, verdicts = scene.judge_nodes(shape, takes_part)
    return Spread(
        constraint,
        scene.domains(constraint.topology_key),
        labelled & np.array(verdicts, dtype=np.bool_)[groups.of_rows],
        np.bincount(np.array(rows, dtype=np.int64), minlength=len(labelled)),
        moved_by,
        counts_itself=shape in moved_by,
    )
