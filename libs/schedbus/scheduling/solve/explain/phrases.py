"""Numbers and lists, as a sentence has them."""

from collections.abc import Iterable

from schedbus.model.quantity import format_amount, is_bytes

_UNITS = (("Ti", 2**40), ("Gi", 2**30), ("Mi", 2**20), ("Ki", 2**10))
_MOST_LISTED = 4


def some(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def listed(words: Iterable[str]) -> str:
    """`a, b and c`, or the first few of many."""
    *first, last = every = list(words)
    if len(every) > _MOST_LISTED:
        first, last = every[: _MOST_LISTED - 1], f"{len(every) - _MOST_LISTED + 1} more"
    return f"{', '.join(first)} and {last}" if first else last


def number(resource: str, amount: int) -> str:
    """Exact, unless that takes many digits. It is then rounded down."""
    if resource == "cpu" and amount >= 1000:
        return f"{amount // 1000}.{amount % 1000:03}".rstrip("0").rstrip(".")
    if not is_bytes(resource):
        return format_amount(resource, amount) if resource == "cpu" else str(amount)
    exact = format_amount(resource, amount)
    unit, size = next((each for each in _UNITS if amount >= each[1]), ("", 1))
    return exact if len(exact) <= 7 else f"{amount * 100 // size / 100:g}{unit}"


def quantity(resource: str, amount: int) -> str:
    """`6 GPUs`, `500m cpu`, `4Gi of memory`."""
    if resource.endswith("/gpu"):
        return some(amount, "GPU")
    if resource == "pods":
        return some(amount, "pod slot")
    return f"{number(resource, amount)}{' of' * is_bytes(resource)} {resource[:317]}"


def are_free(resource: str, amount: int) -> str:
    is_plural = amount != 1 and resource != "cpu" and not is_bytes(resource)
    return f"{quantity(resource, amount)} {'are' if is_plural else 'is'} free"
