"""Kubernetes quantities, held exactly as whole numbers of billionths ("nanos")."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache

from schedbus.model.errors import InputError

Quantity = str | int | float
ResourceList = dict[str, Quantity]
Amounts = dict[str, int]
"""Whole numbers by resource name: cpu in millicores, the rest in base units."""

NANO = 10**9

_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}
_BINARY_CAP = (2**63 - 1) * NANO
# Digits and exponent are bounded so that no input can ask for an enormous integer.
_SYNTAX = re.compile(
    r"([+-]?)(?=\.?[0-9])([0-9]{0,100})(?:\.([0-9]{0,100}))?"
    r"(?:[eE]([+-]?[0-9]{1,3})|([KMGTPE]i|[numkMGTPE])?)"
)


class QuantityError(InputError):
    """The text is not a Kubernetes quantity."""


@lru_cache(maxsize=8192, typed=True)
def nanos(quantity: Quantity) -> int:
    """Parse a quantity, rounding away from zero past the ninth decimal."""
    match = _SYNTAX.fullmatch(str(quantity).strip())
    if match is None:
        raise QuantityError(f"{str(quantity)[:40]!r} is not a quantity such as 500m, 2 or 4Gi")
    sign, whole, fraction, exponent, suffix = match.groups("")
    digits = int(whole + fraction) << _BINARY.get(suffix, 0)
    power = 9 - len(fraction) + (int(exponent) if exponent else _DECIMAL.get(suffix, 0))
    value: int = digits * 10**power if power >= 0 else -(-digits // 10**-power)
    if suffix in _BINARY:
        value = min(value, _BINARY_CAP)
    return -value if sign == "-" else value


def round_up(resource: str, value: int) -> int:
    """Turn nanos into the resource's amount, as the scheduler does."""
    return -(-value // (NANO // 1000 if resource == "cpu" else NANO))


def amounts(resources: Mapping[str, Quantity]) -> Amounts:
    return {name: round_up(name, nanos(quantity)) for name, quantity in resources.items()}


def readable_amounts(resources: Mapping[str, Quantity]) -> Amounts:
    """Leave out what is not a quantity: a custom resource's schema may let any text through."""
    result: Amounts = {}
    for name, quantity in resources.items():
        with suppress(QuantityError):
            result[name] = round_up(name, nanos(quantity))
    return result


def format_nanos(value: int, *, binary: bool = False) -> str:
    """Write the canonical form: the largest suffix that leaves a whole number."""
    if value == 0:
        return "0"
    if binary and value % NANO == 0 and abs(value) >= 1024 * NANO:
        units = value // NANO
        for suffix, shift in reversed(_BINARY.items()):
            if units % (1 << shift) == 0:
                return f"{units >> shift}{suffix}"
        return str(units)
    suffix, power = next(
        item for item in reversed(_DECIMAL.items()) if value % 10 ** (item[1] + 9) == 0
    )
    return f"{value // 10 ** (power + 9)}{suffix}"


def is_bytes(resource: str) -> bool:
    return resource.endswith(("memory", "storage")) or "hugepages-" in resource


def format_amount(resource: str, amount: int) -> str:
    """Write an amount as an exact quantity."""
    scale = NANO // 1000 if resource == "cpu" else NANO
    return format_nanos(amount * scale, binary=is_bytes(resource))
