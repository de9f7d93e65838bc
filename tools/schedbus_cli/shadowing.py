"""Dry runs' comparisons in words and rows. No I/O."""

from collections.abc import Sequence

from schedbus.model.shadow import Comparison
from schedbus_cli.live import json_value
from schedbus_cli.output import ago, plain
from schedbus_cli.pages import Table

_MOST_SHOWN = 50


def exit_status(found: Sequence[Comparison]) -> int:
    if any(each.differing and not each.unfinished for each in found):
        return 3
    return 1 if any(each.unfinished or each.failing for each in found) else 0


def report(found: Sequence[Comparison], *, wide: bool) -> list[Table | str]:
    counts = [
        (e.controller, e.compared, e.agreeing, e.differing, e.settling, len(e.failing))
        for e in found
    ]
    fields = [(e.controller, field, count) for e in found for field, count in e.fields.items()]
    differences = [
        (
            each.controller,
            f"{one.kind} {one.key}",
            one.field,
            json_value(one.theirs),
            json_value(one.ours),
            ago(one.since).removesuffix(" ago"),
        )
        for each in found
        for one in each.differences
    ]
    failures = [(each.controller, *failure) for each in found for failure in each.failing.items()]
    shown = slice(None if wide else _MOST_SHOWN)
    tables = (
        Table(("CONTROLLER", "COMPARED", "AGREE", "DIFFER", "SETTLING", "FAILING"), counts),
        Table(("CONTROLLER", "FIELD", "OBJECTS"), fields, keys=2),
        Table(
            ("CONTROLLER", "OBJECT", "FIELD", "THEIRS", "OURS", "AGE"), differences[shown], keys=3
        ),
        Table(("CONTROLLER", "NOT COMPARED", "ERROR"), failures[shown], keys=2),
    )
    cut = not wide and max(len(differences), len(failures)) > _MOST_SHOWN
    return [
        "\n".join(plain(f"{each.controller}: {_verdict(each)}.") for each in found),
        *(each for each in tables if each.rows),
        f"Only the first {_MOST_SHOWN} are shown; -o wide has all." * cut,
    ]


def sheet(found: Sequence[Comparison]) -> Table:
    rows = [
        (e.controller, d.kind, d.key, d.field, json_value(d.theirs), json_value(d.ours), d.since)
        for e in found
        for d in e.differences
    ]
    return Table(("CONTROLLER", "KIND", "OBJECT", "FIELD", "THEIRS", "OURS", "SINCE"), rows)


def _verdict(found: Comparison) -> str:
    if found.unfinished:
        return f"no verdict yet: {found.unfinished}"
    if found.differing:
        return f"differs on {found.differing} of {found.compared}"
    if found.failing:
        return f"no verdict: {len(found.failing)} could not be compared"
    if not found.compared:
        return "found nothing to compare"
    settling = f", and {found.settling} changed too lately to tell" * bool(found.settling)
    return f"agrees on {found.agreeing} of {found.compared}{settling}"
