"""Kubernetes quantities, held exactly as whole numbers of billionths ("nanos")."""

import re
from collections.abc import Mapping
from contextlib import suppress
from decimal import ROUND_UP, Context, Decimal
from functools import lru_cache

from schedbus.model.errors import InputError

Quantity = str | int | float
ResourceList = dict[str, Quantity]
Amounts = dict[str, int]
"""Whole numbers by resource name: cpu in millicores, the rest in base units."""

NANO = 10**9
MOST = 2**63 - 1
"""The largest quantity and the largest amount, as in Kubernetes. Anything larger counts as this."""

_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}
_MOST_NANOS = Decimal(MOST * NANO)
_LONGEST = 100
_SYNTAX = re.compile(
    r"(?P<number>[+-]?(?=\.?[0-9])[0-9]*+(?:\.[0-9]*+)?)"
    r"(?:(?P<exponent>[eE][+-]?[0-9]++)|(?P<suffix>[KMGTPE]i|[numkMGTPE])?)"
)
# With no traps, any number of digits and any exponent take bounded time and memory.
_ARITHMETIC = Context(prec=2 * _LONGEST, rounding=ROUND_UP, Emin=-999, Emax=999, traps=[])


class QuantityError(InputError):
    """The text is not a Kubernetes quantity."""


@lru_cache(maxsize=8192, typed=True)
def nanos(quantity: Quantity) -> int:
    """Parse a quantity, rounding away from zero past the ninth decimal. It saturates at `MOST`."""
    text = str(quantity).strip()
    if len(text) > _LONGEST:
        raise QuantityError(f"{text[:40]!r}... is not a quantity: it is too long")
    return _saturated(_exact_nanos(text))


def is_out_of_range(quantity: Quantity) -> bool:
    return _exact_nanos(str(quantity).strip()).copy_abs() > _MOST_NANOS


def normalised(quantity: Quantity) -> Quantity:
    """The quantity as it is, unless it is out of range or very long: the API server allows both.

    Exponents of over three digits go too, because readers of release 0.1 refuse them.
    """
    text = str(quantity).strip()
    value = _exact_nanos(text)
    usual = len(text) <= _LONGEST and not re.search("[eE][+-]?[0-9]{4}", text)
    return (
        quantity if usual and value.copy_abs() <= _MOST_NANOS else format_nanos(_saturated(value))
    )


def _exact_nanos(text: str) -> Decimal:
    match = _SYNTAX.fullmatch(text)
    if match is None:
        raise QuantityError(f"{text[:40]!r} is not a quantity such as 500m, 2 or 4Gi")
    number, exponent, suffix = match.groups("")
    scale = 10 ** (9 + _DECIMAL.get(suffix, 0)) << _BINARY.get(suffix, 0)
    return _ARITHMETIC.multiply(_ARITHMETIC.create_decimal(number + exponent), scale)


def _saturated(value: Decimal) -> int:
    size = int(min(value.copy_abs(), _MOST_NANOS).to_integral_value(ROUND_UP))
    return -size if value.is_signed() else size


def round_up(resource: str, value: int) -> int:
    """Turn nanos into the resource's amount, as the scheduler does. It saturates at `MOST`."""
    amount = -(-value // (NANO // 1000 if resource == "cpu" else NANO))
    return MOST if amount > MOST else -MOST if amount < -MOST else amount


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
