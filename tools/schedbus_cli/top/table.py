"""Nodes as lines with bars, laid out for the width that there is. No I/O."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text

from schedbus.model.answers import NodeSummary
from schedbus.model.qos import is_gpu
from schedbus_cli import usage
from schedbus_cli.output import amount
from schedbus_cli.top.fleet import Choice, Fleet, Row
from schedbus_cli.top.text import fit

_STATUS = 11
_LEAST_NAME = 16
_LEAST_CELL = 12
_WIDE_CELL = 25
_MOST_CELL = 38
_FIGURES = 13


def bar(requested: int, allocatable: int, width: int) -> Text:
    """Empty only if nothing is requested, and full only if nothing is left."""
    filled = width if requested else 0
    if 0 < requested < allocatable:
        filled = min(max(round(width * requested / allocatable), 1), width - 1)
    percent = requested * 100 / allocatable if allocatable else 100
    colour = "red" if percent >= 90 else "yellow" if percent >= 70 else "green"
    return Text.assemble(("■" * filled, colour), ("·" * (width - filled), "dim"))


def gauge(row: Row, resource: str, width: int) -> Text:
    requested, allocatable = usage.use_of(row, resource)
    if not (allocatable or requested):
        return Text(fit("-", width), "dim")
    percent = requested * 100 // allocatable if allocatable else 1000
    tail = f"{percent:>4}%" if percent < 1000 else " over"
    if width >= _WIDE_CELL:
        both = f"{amount(resource, requested)}/{amount(resource, allocatable)}"
        if devices := usage.devices_of(row, resource):
            both += f" {devices.free} free"
        both = re.sub(r"\.[0-9]+", "", both) if len(both) > _FIGURES else both
        tail += f" {both:<{_FIGURES}}"
    style = "bold red" if requested > allocatable else ""
    drawn = bar(requested, allocatable, max(width - len(tail) - 1, 2))
    return Text.assemble(drawn, (fit(tail, width - len(drawn)), style))


@dataclass(frozen=True)
class Table:
    fleet: Fleet
    choice: Choice
    resources: Sequence[str]
    name_width: int
    cell_width: int

    @classmethod
    def lay_out(cls, fleet: Fleet, choice: Choice, width: int) -> "Table":
        """cpu, memory, pods and GPUs come first. Other resources get what room is left over."""
        longest = max((len(row.name) for row in fleet.rows), default=0) + 3 * bool(choice.group_by)
        name = max(min(longest, width // 3), _LEAST_NAME)
        room = width - _STATUS - 2
        main = [each for each in fleet.resources if each in usage.BASIC or is_gpu(each)]
        count = min(len(main), (room - _LEAST_NAME) // _LEAST_CELL)
        count = max(count, (room - name) // _WIDE_CELL, 1)
        resources = fleet.resources[:count]
        if choice.sort in fleet.resources[count:]:
            resources[-1] = choice.sort
        cell = min(max((room - name) // len(resources), _LEAST_CELL), _MOST_CELL)
        name = max(min(room - cell * len(resources), max(longest, name)), 4)
        return cls(fleet, choice, resources, name, cell)

    def header(self) -> Text:
        def marked(column: str, title: str) -> str:
            rising = (column == "name") != self.choice.reverse
            return title + ("↑" if rising else "↓") * (column == self.choice.sort)

        cells = [
            fit(marked("name", "NAME"), self.name_width),
            fit("STATUS", _STATUS - 1),
            *(
                fit(marked(each, title), self.cell_width - 1)
                for each, title in usage.titles(self.resources).items()
            ),
        ]
        return Text(f"{' '.join(cells)} ", "bold underline")

    def total(self) -> Text:
        return self._line(self.fleet.total, "TOTAL")

    def line(self, index: int) -> Text:
        row = self.fleet.rows[index]
        if isinstance(row, NodeSummary):
            return self._line(row, ("  " if self.choice.group_by else "") + row.name)
        sign = "▸" if row.name in self.fleet.folded else "▾"
        return self._line(row, f"{sign} {row.name or '<empty>'}")

    def _line(self, row: Row, name: str) -> Text:
        if isinstance(row, NodeSummary):
            status, style = _status(row)
            weight = ""
        else:
            status, style = f"{row.nodes} node{'s' * (row.nodes != 1)}", "bold"
            weight = "bold"
        return Text.assemble(
            (fit(name, self.name_width), weight),
            (f" {fit(status, _STATUS)}", style),
            *(gauge(row, each, self.cell_width) for each in self.resources),
        )


def _status(node: NodeSummary) -> tuple[str, str]:
    if not node.ready:
        return "NotReady", "bold red"
    return ("Cordoned", "yellow") if node.unschedulable else ("Ready", "")
