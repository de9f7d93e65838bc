"""Readers of the text that a flag or an environment variable holds."""

import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from schedbus.model.errors import InputError
from schedbus.model.quantity import NANO, nanos

_DURATION = re.compile(r"([0-9]+(?:\.[0-9]+)?)(ms|s|m|h|d)")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_TRUE = ("true", "1", "yes", "on")
_FALSE = ("false", "0", "no", "off")


def duration(text: str) -> float:
    """Seconds, from `30s`, `1h30m` or a bare number."""
    spelled = text + "s" if text[-1:].isdigit() and not re.search("[a-z]", text) else text
    if not spelled or len(spelled) > 20 or _DURATION.sub("", spelled):
        raise InputError(f"{text[:40]!r} is not a duration such as 500ms, 30s or 24h")
    return sum(float(count) * _SECONDS[unit] for count, unit in _DURATION.findall(spelled))


def number(text: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise InputError(f"{text[:40]!r} is not a number")


def whole(text: str) -> int:
    if not re.fullmatch(r"-?[0-9]{1,18}", text):
        raise InputError(f"{text[:40]!r} is not a whole number")
    return int(text)


def boolean(text: str) -> bool:
    if text.lower() not in _TRUE + _FALSE:
        raise InputError(f"{text[:40]!r} is neither true nor false")
    return text.lower() in _TRUE


def words(text: str) -> tuple[str, ...]:
    """A comma-separated list, without blanks or repeats."""
    return tuple(dict.fromkeys(word for each in text.split(",") if (word := each.strip())))


def size(text: str) -> int:
    """Bytes, from a quantity such as `16Mi`."""
    if not 2**16 <= (count := nanos(text) // NANO) <= 2**50:
        raise InputError(f"{text[:40]!r} is not between 64Ki and 1Pi")
    return count


def sizes_by_name(text: str) -> tuple[tuple[str, int], ...]:
    """Bytes, from `16Mi,pod=1Gi`. A size that has no name gets the empty one."""
    sizes: dict[str, int] = {}
    for word in words(text):
        name, _, amount = (part.strip() for part in word.rpartition("="))
        if name in sizes:
            raise InputError(f"{word[:80]!r} is a second size for {name[:80] or 'all the rest'}")
        sizes[name] = size(amount)
    return tuple(sizes.items())


def subject_token(text: str) -> str:
    if not re.fullmatch(r"[^\s.*>]{1,255}", text):
        raise InputError(f"{text[:40]!r} is not a name without spaces, dots, `*` and `>`")
    return text


def one_of(*choices: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        if text not in choices:
            raise InputError(f"{text[:40]!r} is not one of {', '.join(choices)}")
        return text

    return read


def within(read: Callable[[str], float], bounds: Sequence[float]) -> Callable[[str], float]:
    def checked(text: str) -> float:
        if not bounds[0] <= (value := read(text)) <= bounds[1]:
            raise InputError(f"{text[:40]!r} is not between {bounds[0]:g} and {bounds[1]:g}")
        return value

    return checked


def existing_file(text: str) -> str:
    if not (path := Path(text).expanduser()).is_file():
        raise InputError(f"{text}: no such file")
    return str(path)


def address(text: str) -> tuple[str, int]:
    """`HOST:PORT`, or `:PORT` for every interface, which is the empty host."""
    host, colon, port = text.rpartition(":")
    if not (colon and port.isascii() and port.isdecimal() and len(port) < 6 and int(port) < 65536):
        raise InputError(f"{text[:80]!r} is not an address such as 127.0.0.1:8080 or :8080")
    return host.strip("[]"), int(port)
