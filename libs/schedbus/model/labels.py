"""Label selectors: matching them, and reading kubectl's `-l` syntax."""

import re
from collections.abc import Mapping

from schedbus.model.errors import InputError
from schedbus.model.meta import LabelSelector, Requirement

_KEY = r"([A-Za-z0-9][A-Za-z0-9._/-]*)"
_VALUE = r"[A-Za-z0-9._-]*"
_EXISTENCE = re.compile(rf"(!?)\s*{_KEY}")
_COMPARISON = re.compile(rf"{_KEY}\s*(==|=|!=|>|<)\s*({_VALUE})")
_MEMBERSHIP = re.compile(rf"{_KEY}\s+(in|notin)\s*\(([A-Za-z0-9._,\s-]*)\)")
_CLAUSE = re.compile(r"((?:[^,(]+|\([^)]*\)?)*+),?")
"""Up to a comma that is outside parentheses."""
_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")
_OPERATORS = {
    "=": "In",
    "==": "In",
    "in": "In",
    "!=": "NotIn",
    "notin": "NotIn",
    ">": "Gt",
    "<": "Lt",
}

MAX_SELECTOR_LENGTH = 16_384


def selects(selector: LabelSelector | None, labels: Mapping[str, str]) -> bool:
    """No selector matches nothing, and an empty one everything."""
    return (
        selector is not None
        and selector.match_labels.items() <= labels.items()
        and all(satisfies(each, labels) for each in selector.match_expressions)
    )


def satisfies(requirement: Requirement, labels: Mapping[str, str]) -> bool:
    """A requirement with an unknown operator, or the wrong number of values, never holds."""
    value, values = labels.get(requirement.key), requirement.values
    match requirement.operator:
        case "In":
            return value in values
        case "NotIn":
            return bool(values) and value not in values
        case "Exists":
            return not values and value is not None
        case "DoesNotExist":
            return not values and value is None
        case "Gt" | "Lt" if len(values) == 1:
            have, bound = _int64(value or ""), _int64(values[0])
            if have is not None and bound is not None:
                return have > bound if requirement.operator == "Gt" else have < bound
    return False


def parse_selector(text: str) -> LabelSelector:
    """Read `a=b,c!=d,e in (f,g),!h`. Empty text selects everything."""
    if len(text) > MAX_SELECTOR_LENGTH:
        raise InputError(f"a label selector may have at most {MAX_SELECTOR_LENGTH} characters")
    clauses = _CLAUSE.findall(f"{text},")[:-1] if text.strip() else []
    return LabelSelector(match_expressions=tuple(_parse_clause(each.strip()) for each in clauses))


def _parse_clause(clause: str) -> Requirement:
    if match := _EXISTENCE.fullmatch(clause):
        return Requirement(match[2], "DoesNotExist" if match[1] else "Exists")
    if match := _COMPARISON.fullmatch(clause) or _MEMBERSHIP.fullmatch(clause):
        values = tuple(value.strip() for value in match[3].split(","))
        if match[2] not in "<>" or _int64(values[0]) is not None:
            return Requirement(match[1], _OPERATORS[match[2]], values)
    raise InputError(f"label selector: {clause[:80]!r} is not like a=b, a!=b, a in (b,c), a or !a")


def _int64(text: str) -> int | None:
    return int(text) if _INTEGER.fullmatch(text) and -(2**63) <= int(text) < 2**63 else None
