"""Required pod affinity and anti-affinity, as kube-scheduler's InterPodAffinity filters them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from schedbus.model.labels import satisfies, selects
from schedbus.model.pod import PodAffinityTerm
from schedbus.scheduling.budget import weight
from schedbus.scheduling.layout import NOWHERE, Groups, Mask
from schedbus.scheduling.rooms import Reason
from schedbus.scheduling.scene import Rule, Scene
from schedbus.scheduling.shape import Shape

AFFINITY = Reason("pod affinity", "pod affinity does not match")
ANTI_AFFINITY = Reason("pod anti-affinity", "pod anti-affinity does not match")
REPELLED = Reason("anti-affinity of other pods", "anti-affinity of other pods")

UNKNOWN_NAMESPACES = "a namespaceSelector needs labels of namespaces, which are not watched"

_NAME_LABEL = "kubernetes.io/metadata.name"


class Avoid:
    """Keeps a pod out of the domains that hold certain pods. What it refuses once stays refused."""

    def __init__(
        self, domains: Groups, reason: Reason, rows: Iterable[int], moved_by: set[Shape]
    ) -> None:
        self.domains, self.reason, self.moved_by = domains, reason, moved_by
        self._open = np.ones(len(domains) + 1, dtype=np.bool_)
        self._open[domains.of_rows[list(rows)]] = False
        self._open[NOWHERE] = True

    def allowed(self) -> Mask:
        return self._open[self.domains.of_rows]

    def allows(self, row: int) -> bool:
        return bool(self._open[self.domains.of_row[row]])

    def add(self, row: int, count: int) -> None:
        if (domain := self.domains.of_row[row]) != NOWHERE:
            self._open[domain] = False


class Join:
    """Keeps a pod in the domains that hold a pod which matches all its affinity terms."""

    reason = AFFINITY

    def __init__(
        self, keys: Sequence[Groups], rows: Iterable[int], moved_by: set[Shape], *, leads: bool
    ) -> None:
        self.keys, self.moved_by = keys, moved_by
        self.first = leads
        """The pod matches its own terms and no other pod does, so it may start anywhere."""
        self._held = [np.zeros(len(domains) + 1, dtype=np.bool_) for domains in keys]
        for row in rows:
            self.add(row, 1)

    def allowed(self) -> Mask:
        masks = [
            domains.of_rows != NOWHERE if self.first else held[domains.of_rows]
            for domains, held in zip(self.keys, self._held, strict=True)
        ]
        allowed: Mask = np.logical_and.reduce(masks)
        return allowed

    def allows(self, row: int) -> bool:
        return all(
            domains.of_row[row] != NOWHERE if self.first else held[domains.of_row[row]]
            for domains, held in zip(self.keys, self._held, strict=True)
        )

    def add(self, row: int, count: int) -> None:
        for domains, held in zip(self.keys, self._held, strict=True):
            if (domain := domains.of_row[row]) != NOWHERE:
                held[domain] = True
                self.first = False


@dataclass(frozen=True)
class _Term:
    scene: Scene
    term: PodAffinityTerm
    home: str
    """The namespace of the pod that has the term."""
    in_doubt: bool
    """The answer where a namespace's labels would decide: whichever lets fewer pods in."""

    def matches(self, namespace: str, labels: Mapping[str, str]) -> bool:
        covered = _covers(self.term, self.home, namespace)
        if covered is False or not selects(self.term.label_selector, labels):
            return False
        if covered is None:
            self.scene.doubts.add(UNKNOWN_NAMESPACES)
        return covered or self.in_doubt


def affinity_rules(scene: Scene, shape: Shape) -> list[Rule]:
    rules: list[Rule] = []
    if terms := _own_terms(scene, shape, shape.spec.pod_affinity, in_doubt=False):
        rows, shapes = _matching(scene, terms)
        keys = [scene.domains(each.term.topology_key) for each in terms]
        rules.append(Join(keys, rows, shapes, leads=shape in shapes))
    for each in _own_terms(scene, shape, shape.spec.anti_affinity, in_doubt=True):
        rows, shapes = _matching(scene, [each])
        rules.append(Avoid(scene.domains(each.term.topology_key), ANTI_AFFINITY, rows, shapes))
    return rules + _repelled(scene, shape)


def _repelled(scene: Scene, shape: Shape) -> list[Rule]:
    """Anti-affinity works both ways: the terms of other pods keep this one away too."""
    by_key: dict[str, tuple[set[str], set[Shape]]] = {}
    scene.budget.spend(2 * len(scene.table.repulsions) + len(scene.shapes))
    for each in scene.table.repulsions.values():
        if _Term(scene, each.term, each.namespace, True).matches(shape.namespace, shape.labels):
            by_key.setdefault(each.term.topology_key, (set(), set()))[0].update(each.nodes)
    for other in scene.shapes:
        for own in _own_terms(scene, other, other.spec.anti_affinity, in_doubt=True):
            if other is not shape and own.matches(shape.namespace, shape.labels):
                by_key.setdefault(own.term.topology_key, (set(), set()))[1].add(other)
    rows = scene.table.layout.rows
    return [
        Avoid(scene.domains(key), REPELLED, (rows[name] for name in names), shapes)
        for key, (names, shapes) in by_key.items()
    ]


def _own_terms(
    scene: Scene, shape: Shape, terms: Sequence[PodAffinityTerm], *, in_doubt: bool
) -> list[_Term]:
    prepared = []
    for term in terms:
        scene.budget.spend(10 * weight(term))
        selector = scene.with_own_labels(
            term.label_selector, shape, term.match_label_keys, term.mismatch_label_keys
        )
        complete = replace(term, label_selector=selector)
        prepared.append(_Term(scene, complete, shape.namespace, in_doubt))
    return prepared


def _matching(scene: Scene, terms: Sequence[_Term]) -> tuple[set[int], set[Shape]]:
    """The rows that hold a pod which matches every term, and the shapes that match them all."""

    def matches(namespace: str, labels: Mapping[str, str]) -> bool:
        return all(each.matches(namespace, labels) for each in terms)

    steps = 1 + weight([each.term for each in terms])
    scene.budget.spend(steps * len(scene.shapes))
    rows = {
        row
        for row, pod in scene.residents(steps)
        if matches(pod.metadata.namespace, pod.metadata.labels)
    }
    return rows, {shape for shape in scene.shapes if matches(shape.namespace, shape.labels)}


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
