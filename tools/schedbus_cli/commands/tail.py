"""`schedbus tail`."""

import asyncio
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass, field
from typing import Annotated

import msgspec
import typer

from schedbus.bus.connection import Bus
from schedbus.bus.history import Replay
from schedbus.model.errors import InputError
from schedbus.model.labels import parse_selector
from schedbus.runtime.settings import Settings
from schedbus.runtime.tasks import run_all
from schedbus_cli.live import Sieve, decode, gap_line, known_kind, line
from schedbus_cli.options import (
    Namespaces,
    Output,
    Selector,
    duration_option,
    new_app,
    with_settings,
)
from schedbus_cli.output import ago, as_yaml, warn

app = new_app()


@app.command()
@with_settings("bus")
async def tail(
    settings: Settings,
    namespaces: Namespaces,
    kind: Annotated[
        str,
        typer.Argument(
            help="A kind, `capacity`, `reconcile` or `waiting-work`.", show_default=False
        ),
    ] = "",
    node: Annotated[str, typer.Option(metavar="NAME", help="Only this node and its pods.")] = "",
    types: Annotated[
        list[str] | None,
        typer.Option("--type", metavar="TYPE", help="Such as deleted, or error. Repeatable."),
    ] = None,
    view: Annotated[str, typer.Option(metavar="NAME", help="Pods in or leaving this view.")] = "",
    selector: Selector = "",
    since: Annotated[
        str, typer.Option(metavar="DURATION", help="Begin this far back, in the history.")
    ] = "",
    follow: Annotated[bool, typer.Option(help="With --since: go on with what is live.")] = True,
    count: Annotated[
        int, typer.Option(min=0, metavar="N", help="Stop after this many; 0 never.")
    ] = 0,
    output: Output = "table",
) -> None:
    """Follow the live subjects, a line for each message. With -o json, the messages as they are.

    Without --since, what is published while we are not connected is not shown later. Each gap is
    reported on standard error.
    """
    if not (follow or since):
        raise InputError("--no-follow needs --since, such as --since 10m")
    seconds = duration_option("--since", since) if since else None
    chosen = frozenset(each for text in types or () for each in text.split(","))
    known = known_kind(kind)
    sieve = Sieve(known or kind, node, chosen, view, namespaces.only, parse_selector(selector))
    if kind and not known:
        warn(f"{kind} is not built in: it shows only if a watcher has it.")
    printer = _Printer(sieve, output, count)
    async with Bus(settings) as bus:
        work = _listen(bus, printer) if seconds is None else _replay(bus, printer, seconds, follow)
        await run_all(work, printer.done.wait())


@dataclass
class _Printer:
    sieve: Sieve
    output: str
    count: int
    done: asyncio.Event = field(default_factory=asyncio.Event)
    _shown: int = 0
    _shown_at_gap: int | None = None

    def show(self, subject: str, data: bytes) -> None:
        if self.done.is_set() or not self.sieve.hears(subject):
            return
        if (message := decode(subject, data)) is None or not self.sieve.passes(message):
            return
        if self.output == "yaml":
            text = f"---\n{as_yaml(msgspec.json.decode(data))}".rstrip()
        else:
            text = data.decode(errors="replace") if self.output == "json" else line(message)
        try:
            print(text, flush=True)
        except BrokenPipeError:
            self.done.set()
        self._shown += 1
        if self._shown == self.count:
            self.done.set()

    def note_gap(self, cause: str) -> None:
        if self._shown_at_gap != self._shown:  # One notice stands for all between two lines.
            self._shown_at_gap = self._shown
            warn(gap_line(cause))


async def _listen(bus: Bus, printer: _Printer) -> None:
    bus.on_loss = printer.note_gap
    subjects = [bus.subjects.live(each) for each in printer.sieve.subjects]
    async with AsyncExitStack() as stack:
        for subject in subjects:
            await stack.enter_async_context(bus.subscription(subject, printer.show))
        await bus.flush()
        warn(f"Following {' and '.join(subjects)}")
        await bus.keep_connected(_note_connection)


async def _replay(bus: Bus, printer: _Printer, seconds: float, follow: bool) -> None:
    replay = await Replay.open(bus, seconds)
    if reach := replay.short_of:
        began = f"{reach.since.astimezone():%Y-%m-%d %H:%M:%S} ({ago(reach.since)})"
        warn(f"The history goes back only to {began}: {reach.limit}.")
    if follow:
        warn(f"Following the history of cluster {bus.cluster}")
        entries = replay.onwards(printer.note_gap, _note_connection)
    else:
        entries = replay.past(printer.note_gap)
    async with aclosing(entries):
        async for entry in entries:
            printer.show(entry.subject, entry.data)


def _note_connection(problem: str | None) -> None:
    warn(f"Not connected: {problem}" if problem else "Connected again.")
