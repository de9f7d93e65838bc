"""Looking into a manifest so that every complaint can name its field."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from schedbus.model.errors import InputError
from schedbus.model.estimates import MAX_REPLICAS

_MAX_LISTED = 10
_TYPE_NAMES = {
    dict: "a mapping",
    list: "a list",
    str: "text",
    bool: "true or false",
    int: "a whole number",
    float: "a fraction",
}


@dataclass(frozen=True)
class Field:
    """A value and its path. Null reads as absent, as it does for the API server."""

    value: Any
    path: str = ""

    def __bool__(self) -> bool:
        return bool(self.value)

    def __getitem__(self, key: str) -> "Field":
        shown = key if len(key) <= 320 else f"{key[:40]}..."
        return Field(self._as(dict, {}).get(key), f"{self.path}.{shown}" if self.path else shown)

    def entries(self) -> list[tuple[str, "Field"]]:
        return [(self._checked(key), self[key]) for key in self._as(dict, {})]

    def elements(self) -> list["Field"]:
        values = enumerate(self._as(list, []))
        return [Field(each, f"{self.path}[{i}]") for i, each in values if each is not None]

    def text(self) -> str:
        if isinstance(self.value, int | float):
            raise self.error("must be text: put it in quotes")
        return self._checked(self._as(str, ""))

    def flag(self) -> bool:
        return bool(self._as(bool, False))

    def integer(self, default: int = 0) -> int:
        if isinstance(self.value, float) and self.value.is_integer():
            return Field(int(self.value), self.path).integer()
        number: int = self._as(int, default)
        if abs(number) >= 2**63:
            raise self.error("is too large")
        return number

    def count(self, default: int = 1) -> int:
        if not 0 <= (number := self.integer(default)) <= MAX_REPLICAS:
            raise self.error(f"must be between 0 and {MAX_REPLICAS}")
        return number

    def texts(self) -> dict[str, str]:
        return {key: value.text() for key, value in self.entries()}

    def having(self, key: str, value: Any) -> "Field":
        """A copy with one entry replaced."""
        return Field(self._as(dict, {}) | {key: value}, self.path)

    def patched(self, patch: dict[str, Any]) -> "Field":
        """A copy under the patch: mappings merge, lists grow, and the rest is replaced."""
        return Field(_merged(self.value, patch, replace=True), self.path)

    def defaulted(self, patch: dict[str, Any]) -> "Field":
        """As `patched`, but what is already set stays."""
        return Field(_merged(self.value, patch, replace=False), self.path)

    def peek(self, *keys: str) -> Any:
        """The value down these keys, or None. For objects that may be none of our business."""
        value = self.value
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def error(self, complaint: str) -> InputError:
        return InputError(f"{self.path}: {complaint}" if self.path else complaint)

    def _as(self, wanted: type, default: object) -> Any:
        if self.value is None:
            return default
        if type(self.value) is not wanted:
            raise self.error(f"must be {_TYPE_NAMES[wanted]}, not {_TYPE_NAMES[type(self.value)]}")
        return self.value

    def _checked(self, text: str) -> str:
        try:
            text.encode()
        except UnicodeEncodeError:
            raise self.error("has text that is not valid Unicode") from None
        return text


@contextmanager
def within(place: str) -> Iterator[None]:
    """Put the place before each complaint that rises from the block."""
    try:
        yield
    except InputError as error:
        error.args = (f"{place}: {error}",)
        raise


def listed(names: Iterable[str]) -> str:
    every = list(names)
    more = f" and {len(every) - _MAX_LISTED} more" if len(every) > _MAX_LISTED else ""
    return ", ".join(every[:_MAX_LISTED]) + more


def _merged(base: Any, patch: Any, *, replace: bool) -> Any:
    if patch in (None, {}, []):
        return base
    if isinstance(patch, dict) and isinstance(base, dict | None):
        base = base or {}
        merged = {key: _merged(base.get(key), each, replace=replace) for key, each in patch.items()}
        return base | {key: each for key, each in merged.items() if each is not None}
    if base in (None, ""):
        return patch
    if isinstance(patch, list) and isinstance(base, list):
        return base + patch
    # A value of the wrong type stays too, so that whoever reads it can name it.
    return patch if replace and not isinstance(patch, dict | list) else base
