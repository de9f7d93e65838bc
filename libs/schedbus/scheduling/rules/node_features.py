"""From Kubernetes 1.35, a pod that needs a feature goes only to nodes that declare it."""

from collections.abc import Sequence

import numpy as np

from schedbus.scheduling.capacity import NodeCapacity, Reason
from schedbus.scheduling.framework import Rule
from schedbus.scheduling.pod_set import Assignment, PodSet


class NodeDeclaredFeatures(Rule):
    def applies_to(self, pod_set: PodSet) -> bool:
        return bool(pod_set.component.node_features)

    def limit(self, pod_set: PodSet, capacity: NodeCapacity) -> None:
        nodes = self.cycle.index.nodes
        self.cycle.budget.spend(len(nodes) * len(pod_set.component.node_features))
        if not any(node.status.declared_features for node in nodes):
            return  # The cluster is older, or has the gate off.
        for feature in pod_set.component.node_features:
            declares = np.array([feature in node.status.declared_features for node in nodes])
            phrase = f"node does not declare {feature[:253]}"
            capacity.keep(declares, Reason("node-features", "undeclared-feature", phrase))

    def repeats(self, assignments: Sequence[Assignment], most: int) -> int:
        return most
