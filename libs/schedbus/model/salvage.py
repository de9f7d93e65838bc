"""Makes a struct out of any JSON that the API server stores, and says what was lost on the way.

It follows the struct's declared types, so it holds for any kind. It is slow, and so comes second.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import Any, Generic, TypeVar, cast

import msgspec
from msgspec import inspect

from schedbus.model.quantity import Quantity, QuantityError, is_out_of_range, normalised
from schedbus.model.soundness import QUANTITY, if_present, is_shallow, soundness_check

T = TypeVar("T")

# Go writes years that Python lacks. The limits leave room for arithmetic.
_TIME_LIMITS = (
    (re.compile(r"(0000|-[0-9]+)-"), "1000-01-01T00:00:00Z"),
    (re.compile(r"[0-9]{5,}-"), "9000-01-01T00:00:00Z"),
)
_JSON_TYPES: dict[type, tuple[type, ...]] = {
    inspect.StructType: (dict,),
    inspect.DictType: (dict,),
    inspect.VarTupleType: (list,),
    inspect.ListType: (list,),
    inspect.StrType: (str,),
    inspect.DateTimeType: (str,),
    inspect.IntType: (int,),
    inspect.FloatType: (int, float),
    inspect.BoolType: (bool,),
    inspect.NoneType: (type(None),),
}
_type_info: Callable[[type], inspect.Type] = cache(inspect.type_info)


@dataclass
class Salvaged(Generic[T]):
    """Paths name fields, and never a key or a value."""

    object: T
    saturated: list[str] = field(default_factory=list)
    """Where a quantity or a time was out of range, and is now at the limit."""
    dropped: list[str] = field(default_factory=list)
    """Where a value was of the wrong type, and is now missing."""


def salvage(body: Any, struct: type[T], *, strict: bool) -> Salvaged[T]:
    """Raises if the struct has rules of its own that what is left does not meet."""
    repair = _Repair(strict)
    mended = repair.mend(body, _type_info(struct), "$")
    return Salvaged(msgspec.convert(mended, struct), repair.saturated, repair.dropped)


def from_live(body: Any, struct: type[T]) -> T:
    """The struct of what the API server has just sent, saturated as it would be on the bus."""
    with suppress(msgspec.ValidationError):
        obj = msgspec.convert(body, struct)
        if soundness_check(cast(type, struct), strict=False)(obj):
            return obj
    found = salvage(body, struct, strict=False)
    if found.dropped:
        raise ValueError(f"a live {struct.__name__} is unreadable at {found.dropped[0]}")
    return found.object


@dataclass
class _Repair:
    strict: bool
    saturated: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)

    def mend(self, value: Any, shape: inspect.Type, path: str) -> Any:
        """None leaves the value out. So does a null, which is how Go writes an empty list."""
        if value is None:
            return None
        shape = if_present(shape) or shape
        if not _fits(value, shape):
            return self._drop(path)
        match shape:
            case _ if shape == QUANTITY:
                return self._quantity(value, path)
            case inspect.DateTimeType():
                return self._time(value, path)
            case inspect.StructType():
                parts = ((f.encode_name, f.type, f"{path}.{f.encode_name}") for f in shape.fields)
            case inspect.DictType():
                parts = ((key, shape.value_type, f"{path}[...]") for key in value)
            case inspect.CollectionType():
                items = (self.mend(v, shape.item_type, f"{path}[{n}]") for n, v in enumerate(value))
                return [item for item in items if item is not None]
            case _:
                return value
        mended = {key: self.mend(value.get(key), part, place) for key, part, place in parts}
        return {key: each for key, each in mended.items() if each is not None}

    def _quantity(self, quantity: Quantity, path: str) -> Any:
        try:
            if is_out_of_range(quantity):
                self.saturated.append(path)
        except QuantityError:
            return self._drop(path) if self.strict else quantity
        return normalised(quantity)

    def _time(self, text: str, path: str) -> Any:
        for beyond, limit in _TIME_LIMITS:
            if beyond.match(text):
                self.saturated.append(path)
                return limit
        try:
            return msgspec.convert(text, datetime)
        except msgspec.ValidationError:
            return self._drop(path)

    def _drop(self, path: str) -> Any:
        self.dropped.append(path)
        return None


def _fits(value: object, shape: inspect.Type) -> bool:
    if isinstance(shape, inspect.UnionType):
        return any(_fits(value, each) for each in shape.types)
    if isinstance(shape, inspect.AnyType):
        return is_shallow(value)
    return type(value) in _JSON_TYPES.get(type(shape), (type(value),))
