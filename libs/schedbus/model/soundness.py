"""A quick test of whether a decoded object needs to be salvaged. It runs for every event.

It is built from the struct's declared types, so it holds for any kind.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from operator import attrgetter
from typing import Any

from msgspec import inspect

from schedbus.model.quantity import Quantity, QuantityError, normalised

Check = Callable[[Any], bool]

QUANTITY = inspect.type_info(Quantity)
_REMEMBERED = 8192
_DEEPEST = 64


@cache
def soundness_check(struct: type, *, strict: bool) -> Check:
    """Unless `strict`, text that is no quantity at all may stand where one belongs."""
    return _check_of(inspect.type_info(struct), _Quantities(strict), ()) or (lambda _: True)


def is_shallow(value: object, levels: int = _DEEPEST) -> bool:
    """Whether a value of no declared type leaves every reader's stack room to decode it."""
    if not isinstance(value, dict | list):
        return True
    parts = value.values() if isinstance(value, dict) else value
    return levels > 0 and all(is_shallow(each, levels - 1) for each in parts)


def if_present(shape: inspect.Type) -> inspect.Type | None:
    """The X of `X | None`."""
    if not isinstance(shape, inspect.UnionType) or not shape.includes_none:
        return None
    others = tuple(each for each in shape.types if not isinstance(each, inspect.NoneType))
    return others[0] if len(others) == 1 else inspect.UnionType(others)


@dataclass
class _Quantities:
    strict: bool
    _normal: set[Quantity] = field(default_factory=set)

    def are_sound(self, resources: Mapping[str, Quantity]) -> bool:
        values = resources.values()
        return self._normal.issuperset(values) or all(map(self.is_sound, values))

    def is_sound(self, quantity: Quantity) -> bool:
        if quantity not in self._normal:
            try:
                if normalised(quantity) is not quantity:
                    return False
            except QuantityError:
                return not self.strict
            if len(self._normal) >= _REMEMBERED:
                self._normal.clear()
            self._normal.add(quantity)
        return True


def _check_of(
    shape: inspect.Type, quantities: _Quantities, within: tuple[type, ...]
) -> Check | None:
    """None if every value of this type is sound."""
    match shape:
        case _ if shape == QUANTITY:
            return quantities.is_sound
        case inspect.AnyType():
            return is_shallow
        case inspect.StructType(cls=cls) if cls not in within:
            return _of_fields(dict(_field_checks(shape, quantities, within)))
        case inspect.DictType() if shape.value_type == QUANTITY:
            return quantities.are_sound
        case inspect.DictType() if entry := _check_of(shape.value_type, quantities, within):
            return lambda values: all(map(entry, values.values()))
        case inspect.CollectionType() if each := _check_of(shape.item_type, quantities, within):
            return lambda values: all(map(each, values))
    if (present := if_present(shape)) and (check := _check_of(present, quantities, within)):
        return lambda value: value is None or check(value)
    return None


def _field_checks(
    struct: inspect.StructType, quantities: _Quantities, within: tuple[type, ...]
) -> Iterator[tuple[str, Check]]:
    """By dotted path, which saves a call for each struct on the way."""
    within = (*within, struct.cls)
    for each in struct.fields:
        if isinstance(each.type, inspect.StructType) and each.type.cls not in within:
            for path, inner in _field_checks(each.type, quantities, within):
                yield f"{each.name}.{path}", inner
        elif check := _check_of(each.type, quantities, within):
            yield each.name, check


def _of_fields(checks: Mapping[str, Check]) -> Check | None:
    parts = [(attrgetter(name), check) for name, check in checks.items()]

    def check_all(struct: object) -> bool:
        # A generator would cost more than the checks do.
        for get, check in parts:  # noqa: SIM110
            if (value := get(struct)) and not check(value):
                return False
        return True

    return check_all if parts else None
