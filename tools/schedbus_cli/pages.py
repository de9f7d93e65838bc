"""An answer in each of the forms that `-o` names, and what `-w` prints of the next. No I/O."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from schedbus_cli.output import plain, table

Row = Sequence[object]

_FORMULA_STARTS = ("=", "+", "-", "@")
_TIMERS = frozenset(("AGE", "LEFT", "RETRY", "SYNCED"))
"""Columns that change by themselves."""


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Row]
    keys: int = 1
    """How many of the first columns name a row."""

    def __str__(self) -> str:
        return table(self.header, self.rows)

    def in_cluster(self, name: str) -> "Table":
        if "CLUSTER" in self.header:
            return self
        return replace(self, header=(*self.header, "CLUSTER"), rows=[(*r, name) for r in self.rows])

    def without_first(self) -> "Table":
        return Table(self.header[1:], [row[1:] for row in self.rows], max(self.keys - 1, 1))

    def by_name(self) -> dict[tuple[object, ...], Row]:
        """Without the timers."""
        steady = [at for at, title in enumerate(self.header) if title not in _TIMERS]
        return {tuple(row[: self.keys]): [row[at] for at in steady] for row in self.rows}


@dataclass(frozen=True, kw_only=True)
class Page:
    data: object
    """For JSON and YAML."""
    cluster: str
    parts: Sequence[Table | str]
    sheet: Table | None = None
    """For CSV, with exact amounts."""
    warnings: Sequence[str] = ()


def as_text(parts: Sequence[Table | str], *, headers: bool) -> str:
    """Without headers there is nothing but rows."""
    if headers:
        return "\n\n".join(filter(None, map(str, parts)))
    tables = (each for each in parts if isinstance(each, Table))
    return "\n".join(line for each in tables for line in str(each).split("\n")[1:])


def as_csv(sheet: Table, *, headers: bool) -> str:
    rows = [sheet.header, *sheet.rows] if headers else sheet.rows
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(map(_cells, rows))
    return text.getvalue().removesuffix("\n")


def _cells(row: Row) -> Iterator[object]:
    """A spreadsheet would run text that starts like a formula."""
    for cell in row:
        if isinstance(cell, str):
            text = plain(cell)
            yield f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
        else:
            yield cell


def news(before: Sequence[Table | str], after: Sequence[Table | str]) -> list[str]:
    """The lines that differ, as `kubectl get -w` prints them. A row that has gone says so."""
    old = {tuple(each.header): each for each in before if isinstance(each, Table)}
    lines = []
    for part in after:
        if isinstance(part, str):
            lines += [part] * (part not in before)
        elif (earlier := old.pop(tuple(part.header), None)) is None:
            lines += [str(part)] * bool(part.rows)
        else:
            lines += _changed_rows(earlier, part)
    if not any(isinstance(each, Table) for each in after):
        gone = (
            line for each in old.values() for line in _changed_rows(each, replace(each, rows=[]))
        )
        lines = [*gone, *lines]
    return list(filter(None, lines))


def _changed_rows(before: Table, after: Table) -> list[str]:
    old, new = before.by_name(), after.by_name()
    blanks = [""] * (len(after.header) - after.keys - 1)
    rows = [*after.rows, *((*name, "(gone)", *blanks) for name in old if name not in new)]
    # All rows set the widths, so that the columns stay where they were.
    lines = table(after.header, [*rows, *before.rows]).split("\n")[1:]
    names = (tuple(row[: after.keys]) for row in rows)
    return [
        line for name, line in zip(names, lines, strict=False) if old.get(name) != new.get(name)
    ]
