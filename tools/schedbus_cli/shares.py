"""Who holds what, as tables and as sums over clusters, for `usage` and `top`. No I/O."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from schedbus.model.qos import is_gpu
from schedbus.model.quantity import Amounts
from schedbus.model.usage import GpuSupply, UsageItem, UsageReport
from schedbus_cli import usage
from schedbus_cli.output import amount, plain
from schedbus_cli.pages import Table

_MOST_COLUMNS = 12
_COUNTS = ("total", "held", "free", "stranded", "unavailable")


class FleetUsage(UsageReport, kw_only=True):
    clusters: list[UsageReport]
    unanswered: dict[str, str]


def report(answer: UsageReport, by: str) -> list[Table | str]:
    return [_items(answer.items, by) if answer.items else "No pods.", _gpus(answer.gpus)]


def sheet(answer: UsageReport, by: str) -> Table:
    sides = [(item.name, *side) for item in answer.items for side in _sides(item).items()]
    resources = sorted({name for *_, amounts in sides for name in amounts})
    rows = [(name, side, *map(amounts.get, resources)) for name, side, amounts in sides]
    return Table((by.removeprefix("label:").upper(), "WHAT", *resources), rows)


def _sides(item: UsageItem) -> dict[str, Amounts]:
    others = {"waiting": item.waiting, "limit": item.limit, "deserved": item.deserved}
    return {"requested": item.requested} | {side: each for side, each in others.items() if each}


def _items(items: Sequence[UsageItem], by: str) -> Table:
    """Those with the most GPUs first, and then those with the most cpu."""
    names = {name for each in items for name in (*each.requested, *each.waiting) if "/" in name}
    extended = sorted(names, key=lambda name: (not is_gpu(name), name))[:_MOST_COLUMNS]
    columns = [*extended, *usage.BASIC]

    def weight(item: UsageItem) -> tuple[int, int]:
        gpus = sum(count for name, count in item.requested.items() if is_gpu(name))
        return -gpus, -item.requested.get("cpu", 0)

    rows = [
        (item.name, side, *(amount(n, amounts[n]) if n in amounts else "-" for n in columns))
        for item in sorted(items, key=weight)
        for side, amounts in _sides(item).items()
    ]
    titles = [by.removeprefix("label:").upper(), "WHAT", *usage.titles(columns).values()]
    return Table([plain(each) for each in titles], rows, keys=2)


def _gpus(supplies: Sequence[GpuSupply]) -> Table | str:
    if not supplies:
        return ""
    sizes = list(supplies[0].fits)
    rows = [
        (
            each.resource.rpartition("kubernetes.io/")[2],
            *(getattr(each, n) for n in _COUNTS),
            *each.fits.values(),
        )
        for each in supplies
    ]
    return Table(("GPUS", *map(str.upper, _COUNTS), *(f"FITS-{size}" for size in sizes)), rows)


def added_up(answers: Sequence[UsageReport], unanswered: Mapping[str, str]) -> FleetUsage:
    """Queues' limits are not added up: a cluster that has none would make the sum untrue."""
    items: dict[str, list[UsageItem]] = {}
    gpus: dict[str, list[GpuSupply]] = {}
    for answer in answers:
        for item in answer.items:
            items.setdefault(item.name, []).append(item)
        for supply in answer.gpus:
            gpus.setdefault(supply.resource, []).append(supply)
    times = [each.as_of for each in answers if each.as_of]
    ignored = [f"cluster {name} ({why})" for name, why in unanswered.items()]
    return FleetUsage(
        items=[_one_item(items[name]) for name in sorted(items)],
        gpus=[_one_supply(gpus[name]) for name in sorted(gpus)],
        ignored=ignored
        + [f"{text} in {each.cluster}" for each in answers for text in each.ignored],
        cluster="*",
        as_of=min(times) if len(times) == len(answers) else None,
        stale=any(each.stale for each in answers),
        clusters=list(answers),
        unanswered=dict(unanswered),
    )


def _one_item(parts: Sequence[UsageItem]) -> UsageItem:
    if len(parts) == 1:
        return parts[0]
    requested: Amounts = _sum(each.requested for each in parts)
    return UsageItem(
        name=parts[0].name, requested=requested, waiting=_sum(e.waiting for e in parts)
    )


def _one_supply(parts: Sequence[GpuSupply]) -> GpuSupply:
    counts = {name: sum(getattr(each, name) for each in parts) for name in _COUNTS}
    return GpuSupply(resource=parts[0].resource, fits=_sum(each.fits for each in parts), **counts)


def _sum(parts: Iterable[Mapping[Any, int]]) -> dict[Any, int]:
    total: Counter[Any] = Counter()
    for each in parts:
        total.update(each)
    return dict(total)
