"""Finds the pods that each term matches, in both directions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from schedbus.kinds.admission import NAMESPACE
from schedbus.model.labels import satisfies, selects
from schedbus.model.pod import PodAffinityTerm
from schedbus.scheduling.budget import weight
from schedbus.scheduling.capacity import Reason
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.framework import Constraint, Rule
from schedbus.scheduling.pod_set import Assignment, PodSet
from schedbus.scheduling.rules.affinity.constraints import Affinity, AntiAffinity
from schedbus.scheduling.rules.affinity.table import AntiAffinityTable
from schedbus.scheduling.state.nodes import Groups

ANTI_AFFINITY = Reason(
    "affinity",
    "pod-anti-affinity",
    "pod anti-affinity does not match",
    "pod anti-affinity",
    curable=True,
)
REPELLED = Reason("affinity", "existing-anti-affinity", "anti-affinity of other pods", curable=True)
NOMINATED = Reason("affinity", "nominated", "anti-affinity with a nominated pod")

UNKNOWN_NAMESPACES = "a namespaceSelector needs labels of namespaces, which are not watched"
LOST_NOMINATION = "a new pod on a nearby node would cost a nominated pod its place"

_NAME_LABEL = "kubernetes.io/metadata.name"


@dataclass(frozen=True)
class _Term:
    cycle: CycleState
    term: PodAffinityTerm
    home: str
    """The namespace of the pod that has the term."""
    in_doubt: bool
    """The answer where unknown labels of a namespace would decide: whichever lets fewer pods in."""

    @property
    def namespaces(self) -> Sequence[str] | None:
        """All that it looks at, unless it has a selector for them."""
        return None if self.term.namespace_selector else self.term.namespaces or [self.home]

    def matches(self, namespace: str, labels: Mapping[str, str]) -> bool:
        covered = _covers(self.term, self.home, namespace)
        if covered is False or not selects(self.term.label_selector, labels):
            return False
        if covered:
            return True
        if not self.cycle.require(NAMESPACE):
            self.cycle.doubts.add(UNKNOWN_NAMESPACES)
            return self.in_doubt
        known = self.cycle.objects(NAMESPACE).get(namespace)
        own = known.metadata.labels if known else {}
        return selects(self.term.namespace_selector, {_NAME_LABEL: namespace, **own})


class InterPodAffinity(Rule):
    cause = "pod-rules"
    kinds = (NAMESPACE,)
    tables = (AntiAffinityTable,)

    def applies_to(self, pod_set: PodSet) -> bool:
        cycle = self.cycle
        has_terms = cycle.nominated or any(
            each.spec.pod_affinity or each.spec.anti_affinity for each in cycle.pod_sets
        )
        return not pod_set.partial and bool(has_terms or cycle.state.table(AntiAffinityTable).terms)

    def repeats(self, assignments: Sequence[Assignment], most: int) -> int:
        return most

    def constraints(self, pod_set: PodSet) -> list[Constraint]:
        found: list[Constraint] = []
        if terms := self._own_terms(pod_set, pod_set.spec.pod_affinity, in_doubt=False):
            keys = [self.cycle.domains(each.term.topology_key) for each in terms]
            found.append(Affinity(keys, *self._matching(terms), pod_set))
        apart = self._own_terms(pod_set, pod_set.spec.anti_affinity, in_doubt=True)
        for each in apart:
            domains = self.cycle.domains(each.term.topology_key)
            found.append(AntiAffinity(domains, ANTI_AFFINITY, *self._matching([each])))
        return found + self._repelled(pod_set) + self._held_by_nominated(pod_set, apart)

    def _held_by_nominated(self, pod_set: PodSet, apart: Sequence[_Term]) -> list[Constraint]:
        """Until it is bound, a nominated pod keeps others off its own node alone."""
        cycle, rows = self.cycle, []
        for row, pod in cycle.nominated:
            meta, labels = pod.metadata, cycle.index.nodes[row].metadata.labels
            cycle.budget.spend(3 * (len(apart) + len(pod.spec.anti_affinity)))
            clashing = [each.term for each in apart if each.matches(meta.namespace, meta.labels)]
            clashing += (
                term
                for term in pod.spec.anti_affinity
                if _Term(cycle, term, meta.namespace, True).matches(
                    pod_set.namespace, pod_set.labels
                )
            )
            for key in {term.topology_key for term in clashing} & labels.keys():
                rows.append(row)
                domains = cycle.domains(key).of_rows
                if (domains == domains[row]).sum() > 1:
                    cycle.doubts.add(LOST_NOMINATION)
        return [AntiAffinity(Groups.by(cycle.index.names), NOMINATED, rows, set())] if rows else []

    def _repelled(self, pod_set: PodSet) -> list[Constraint]:
        """Anti-affinity works both ways: the terms of other pods keep this one away too."""
        cycle, running = self.cycle, self.cycle.state.table(AntiAffinityTable).terms
        pod = pod_set.namespace, pod_set.labels
        by_key: dict[str, tuple[set[str], set[PodSet]]] = {}
        cycle.budget.spend(2 * len(running) + len(cycle.pod_sets))
        for each in running.values():
            if _Term(cycle, each.term, each.namespace, True).matches(*pod):
                by_key.setdefault(each.term.topology_key, (set(), set()))[0].update(each.nodes)
        for other in cycle.pod_sets:
            for own in self._own_terms(other, other.spec.anti_affinity, in_doubt=True):
                if other is not pod_set and own.matches(*pod):
                    by_key.setdefault(own.term.topology_key, (set(), set()))[1].add(other)
        rows = cycle.index.rows
        return [
            AntiAffinity(cycle.domains(key), REPELLED, (rows[name] for name in names), others)
            for key, (names, others) in by_key.items()
        ]

    def _own_terms(
        self, pod_set: PodSet, terms: Sequence[PodAffinityTerm], *, in_doubt: bool
    ) -> list[_Term]:
        prepared = []
        for term in terms:
            self.cycle.budget.spend(10 * weight(term))
            selector = self.cycle.with_own_labels(
                term.label_selector, pod_set, term.match_label_keys, term.mismatch_label_keys
            )
            complete = replace(term, label_selector=selector)
            prepared.append(_Term(self.cycle, complete, pod_set.namespace, in_doubt))
        return prepared

    def _matching(self, terms: Sequence[_Term]) -> tuple[set[int], set[PodSet]]:
        """The rows that hold a pod which matches every term, and the sets that match them all."""
        cycle, steps = self.cycle, weight([each.term for each in terms])

        def matches(namespace: str, labels: Mapping[str, str]) -> bool:
            cycle.budget.spend(steps)
            return all(each.matches(namespace, labels) for each in terms)

        candidates = cycle.selected_pods(terms[0].term.label_selector, terms[0].namespaces)
        rows = {
            row for row, pod in candidates if matches(pod.metadata.namespace, pod.metadata.labels)
        }
        return rows, {each for each in cycle.pod_sets if matches(each.namespace, each.labels)}


def _covers(term: PodAffinityTerm, home: str, namespace: str) -> bool | None:
    """Whether a term looks at a namespace; None if that depends on more than its name."""
    selector = term.namespace_selector
    if namespace in term.namespaces:
        return True
    if selector is None:
        return not term.namespaces and namespace == home
    if selector.match_labels.get(_NAME_LABEL, namespace) != namespace or not all(
        satisfies(each, {_NAME_LABEL: namespace})
        for each in selector.match_expressions
        if each.key == _NAME_LABEL
    ):
        return False
    keys = {*selector.match_labels, *(each.key for each in selector.match_expressions)}
    return True if keys <= {_NAME_LABEL} else None
