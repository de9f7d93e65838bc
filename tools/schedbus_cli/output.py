"""Tables, JSON and YAML. Names, labels and errors are shown as text, whatever they hold."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime

import msgspec

from schedbus.model.answers import NodeSummary
from schedbus.model.quantity import format_amount, is_bytes
from schedbus.model.zones import NodeTopology

DATA_FORMS = ("json", "yaml")
_BYTE_UNITS = (("Pi", 2**50), ("Ti", 2**40), ("Gi", 2**30), ("Mi", 2**20), ("Ki", 2**10))


def plain(text: object) -> str:
    """With control characters spelled out, so that none can reach a terminal."""
    text = str(text)
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Columns as kubectl prints them, so that `grep` and `awk` work."""
    cells = [list(header), *([plain(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def print_data(value: object, form: str) -> None:
    """`form` is one of `DATA_FORMS`."""
    data = msgspec.json.encode(value)
    if form == "yaml":
        data = as_yaml(msgspec.json.decode(data)).encode()
    else:
        data = msgspec.json.format(data, indent=2) + b"\n"
    sys.stdout.flush()
    sys.stdout.buffer.write(data)
    sys.stdout.flush()


def as_yaml(value: object) -> str:
    return msgspec.yaml.encode(value).decode()


def warn(*lines: str) -> None:
    for line in lines:
        print(plain(line), file=sys.stderr, flush=True)


def name_cluster(name: str) -> None:
    """Not on standard output, where a script expects a table's header."""
    warn(f"Cluster: {name}")


def staleness(stale: bool, as_of: datetime | None) -> list[str]:
    since = f"was last confirmed {ago(as_of)}" if as_of else "has not finished syncing"
    return [f"STALE: the cache {since}, so this may be wrong."] * stale


def gaps(ignored: Sequence[str]) -> list[str]:
    return [f"This may lack: {'; '.join(ignored)}."] * bool(ignored)


def truncation(items: Iterable[NodeSummary | NodeTopology]) -> list[str]:
    names = [each.name for each in items if each.truncated]
    return [f"Too large for NATS, and shown in part: {', '.join(names)}"] * bool(names)


def amount(resource: str, value: int) -> str:
    """Short, and so rounded. JSON has the exact figure."""
    if resource == "cpu" and value >= 1000:
        return f"{value / 1000:.2f}".rstrip("0").rstrip(".")
    if is_bytes(resource):
        for unit, size in _BYTE_UNITS:
            if value >= size:
                return f"{value / size:.1f}".removesuffix(".0") + unit
    return format_amount(resource, value) if resource == "cpu" else str(value)


def listed(amounts: Mapping[str, int]) -> str:
    """As one word."""
    return ",".join(f"{name}={amount(name, amounts[name])}" for name in sorted(amounts)) or "-"


def span(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f}{unit}"
    return f"{seconds:.0f}s" if seconds >= 1 or seconds <= 0 else f"{seconds * 1000:.0f}ms"


def ago(time: datetime | None) -> str:
    if time is None:
        return "never"
    return f"{span(max(round((datetime.now(UTC) - time).total_seconds()), 0))} ago"
