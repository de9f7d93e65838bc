"""A label selector prepared for many objects."""

from collections import defaultdict
from collections.abc import Mapping

from schedbus.model.labels import satisfies
from schedbus.model.meta import LabelSelector, Requirement


class Matcher:
    """Agrees with `selects`, in a time that grows with the labels and not with the selector.

    It takes what `parse_selector` returns, in which every requirement is well-formed.
    """

    def __init__(self, selector: LabelSelector) -> None:
        self._required: set[str] = set()
        self._rules: dict[str, _KeyRule] = defaultdict(_KeyRule)
        for requirement in selector.match_expressions:
            self._rules[requirement.key].add(requirement)
            if not satisfies(requirement, {}):
                self._required.add(requirement.key)

    def __call__(self, labels: Mapping[str, str]) -> bool:
        return not self._rules or (
            labels.keys() >= self._required
            and all(self._rules[key].allows(labels, key) for key in labels if key in self._rules)
        )


class _KeyRule:
    """All the requirements on one key, as one."""

    def __init__(self) -> None:
        self._allowed: set[str] | None = None
        self._refused: set[str] = set()
        self._strictest: dict[str, Requirement] = {}

    def add(self, requirement: Requirement) -> None:
        operator, values = requirement.operator, set(requirement.values)
        if operator == "In":
            self._allowed = values if self._allowed is None else self._allowed & values
        elif operator == "NotIn":
            self._refused |= values
        elif operator in ("Gt", "Lt") and operator in self._strictest:
            stricter = max if operator == "Gt" else min
            self._strictest[operator] = stricter(
                requirement, self._strictest[operator], key=lambda each: int(each.values[0])
            )
        else:
            self._strictest[operator] = requirement

    def allows(self, labels: Mapping[str, str], key: str) -> bool:
        return (
            (self._allowed is None or labels[key] in self._allowed)
            and labels[key] not in self._refused
            and all(satisfies(each, labels) for each in self._strictest.values())
        )
