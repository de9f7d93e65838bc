"""CEL, with the functions that Kubernetes adds for quantities, versions and sets.

The engine takes no Python classes. So a quantity or a version is a list of one tagged, canonical
byte string, which has `==` by value and no `<`, as in Kubernetes.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from schedbus.model.quantity import NANO, Quantity, QuantityError, nanos

Tagged = list[bytes]

_NUMBER = r"(0|[1-9][0-9]{0,18})"
_LABEL = r"(?:0|[1-9][0-9]*|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
_SEMVER = re.compile(
    rf"({_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-({_LABEL}(?:\.{_LABEL})*))?)"
    r"(?:\+[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)?"
)


@cache
def environment() -> Any:
    """None on a platform for which the engine is not built. It takes 17 MB, so it loads late."""
    try:
        from cel_expr_python import cel
        from cel_expr_python.ext import ext_bindings, ext_lists, ext_optional, ext_strings
    except ImportError:
        return None
    overloads: dict[str, list[cel.Overload]] = {}
    for signature, function in _FUNCTIONS.items():
        result, name, *parameters = signature.split()
        overloads.setdefault(name.lstrip("."), []).append(
            cel.Overload(
                signature.replace(" ", "_"),
                getattr(cel.Type, result.upper()),
                [getattr(cel.Type, each.upper()) for each in parameters],
                is_member=name.startswith("."),
                impl=function,
            )
        )
    return cel.NewEnv(
        variables={"device": cel.Type.Map(cel.Type.STRING, cel.Type.DYN)},
        extensions=[
            ext_bindings.ExtBindings(),
            ext_lists.ExtLists(),
            ext_optional.ExtOptional(),
            ext_strings.ExtStrings(),
            cel.CelExtension("kubernetes", [cel.FunctionDecl(*each) for each in overloads.items()]),
        ],
    )


def quantity(text: Quantity) -> Tagged:
    return _from_nanos(nanos(text))


def semver(text: str, normalise: bool = False) -> Tagged:
    """Build metadata is dropped: it has no part in any comparison."""
    if not (match := _SEMVER.fullmatch(_normalised(text) if normalise else text)):
        raise ValueError(f"{text[:40]!r} is not a version such as 1.2.3")
    return [b"v" + match[1].encode()]


def _normalised(text: str) -> str:
    parts = [re.sub(r"^0+(?=[0-9])", "", each) for each in text.removeprefix("v").split(".", 2)]
    return ".".join(parts + ["0"] * (3 - len(parts)))


def _from_nanos(value: int) -> Tagged:
    return [b"q%d" % value]


def _tag(value: Any) -> bytes:
    is_tagged = isinstance(value, list) and len(value) == 1 and isinstance(value[0], bytearray)
    return bytes(value[0][:1]) if is_tagged else b""


def _nanos(value: Any) -> int:
    if _tag(value) != b"q":
        raise ValueError("no such overload: expected a quantity")
    return int(value[0][1:])


def _amount(value: Any) -> int:
    return value * NANO if type(value) is int else _nanos(value)


def _precedence(value: Any) -> tuple[Any, ...]:
    match = _SEMVER.fullmatch(value[0][1:].decode()) if _tag(value) == b"v" else None
    if not match:
        raise ValueError("no such overload: expected a version")
    labels = match[5].split(".") if match[5] else []
    ranks = [(0, int(each), "") if each.isdigit() else (1, 0, each) for each in labels]
    return int(match[2]), int(match[3]), int(match[4]), not labels, ranks


def _compare(left: Any, right: Any) -> int:
    rank: Callable[[Any], Any] = _precedence if _tag(left) == b"v" else _nanos
    return int(rank(left) > rank(right)) - int(rank(left) < rank(right))


def _is_integer(value: Any) -> bool:
    return _nanos(value) % NANO == 0 and abs(_nanos(value)) < 2**63 * NANO


def _as_integer(value: Any) -> int:
    if not _is_integer(value):
        raise ValueError("cannot convert the quantity to an integer")
    return _nanos(value) // NANO


def _accepts(parse: Callable[..., Tagged]) -> Callable[..., bool]:
    def accepts(*arguments: Any) -> bool:
        try:
            return bool(parse(*arguments))
        except (ValueError, QuantityError):
            return False

    return accepts


def _untagged(value: Any) -> Any:
    if _tag(value):
        raise ValueError("no such overload: a version or a quantity is compared with a string")
    return value


def _contains(whole: list[Any], part: list[Any]) -> bool:
    return all(each in whole for each in part)


# The result's type, the name (with a dot for a method), and the types of the parameters.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "dyn quantity string": quantity,
    "bool isQuantity string": _accepts(quantity),
    "int sign dyn": lambda value: _compare(value, _from_nanos(0)),
    "int .sign dyn": lambda value: _compare(value, _from_nanos(0)),
    "dyn .add dyn dyn": lambda left, right: _from_nanos(_nanos(left) + _amount(right)),
    "dyn .sub dyn dyn": lambda left, right: _from_nanos(_nanos(left) - _amount(right)),
    "bool .isInteger dyn": _is_integer,
    "int .asInteger dyn": _as_integer,
    "double .asApproximateFloat dyn": lambda value: _nanos(value) / NANO,
    "dyn semver string": semver,
    "dyn semver string bool": semver,
    "bool isSemver string": _accepts(semver),
    "bool isSemver string bool": _accepts(semver),
    "int .major dyn": lambda value: _precedence(value)[0],
    "int .minor dyn": lambda value: _precedence(value)[1],
    "int .patch dyn": lambda value: _precedence(value)[2],
    "int .compareTo dyn dyn": _compare,
    "bool .isGreaterThan dyn dyn": lambda left, right: _compare(left, right) > 0,
    "bool .isLessThan dyn dyn": lambda left, right: _compare(left, right) < 0,
    "bool sets.contains list list": _contains,
    "bool sets.equivalent list list": lambda a, b: _contains(a, b) and _contains(b, a),
    "bool sets.intersects list list": lambda a, b: any(each in a for each in b),
    "dyn ._untagged dyn": _untagged,
}
