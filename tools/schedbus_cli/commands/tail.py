"""`schedbus tail`."""

import asyncio
import sys
from contextlib import AsyncExitStack
from typing import Annotated

import typer

from schedbus.bus.connection import Bus
from schedbus.model.labels import parse_selector
from schedbus.runtime.settings import Settings
from schedbus.runtime.tasks import run_all
from schedbus_cli.live import Sieve, decode, gap_line, known_kind, line
from schedbus_cli.options import Namespace, Output, Selector, new_app, with_settings
from schedbus_cli.output import plain

app = new_app()


@app.command()
@with_settings("bus")
async def tail(
    settings: Settings,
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
    namespace: Namespace = "",
    selector: Selector = "",
    count: Annotated[
        int, typer.Option(min=0, metavar="N", help="Stop after this many; 0 never.")
    ] = 0,
    output: Output = "table",
) -> None:
    """Follow the live subjects, a line for each message. With -o json, the messages as they are.

    What is published while we are not connected is not shown later. Each such gap is reported on
    standard error.
    """
    chosen = frozenset(each for text in types or () for each in text.split(","))
    known = known_kind(kind)
    sieve = Sieve(known or kind, node, chosen, view, namespace, parse_selector(selector))
    if kind and not known:
        print(f"{kind} is not built in: it shows only if a watcher has it.", file=sys.stderr)
    done, shown = asyncio.Event(), 0
    shown_at_gap = None

    def show(subject: str, data: bytes) -> None:
        nonlocal shown
        message = decode(subject, data)
        if message is None or done.is_set() or not sieve.passes(message):
            return
        try:
            print(data.decode(errors="replace") if output == "json" else line(message), flush=True)
        except BrokenPipeError:
            done.set()
        if (shown := shown + 1) == count:
            done.set()

    def note(problem: str | None) -> None:
        print(
            plain(f"Not connected: {problem}" if problem else "Connected again."), file=sys.stderr
        )

    def note_gap(cause: str) -> None:
        nonlocal shown_at_gap
        if shown_at_gap != shown:  # One notice stands for all the losses between two lines.
            shown_at_gap = shown
            print(gap_line(cause), file=sys.stderr, flush=True)

    async with Bus(settings) as bus, AsyncExitStack() as stack:
        bus.on_loss = note_gap
        subjects = [bus.subjects.live(each) for each in sieve.subjects]
        for subject in subjects:
            await stack.enter_async_context(bus.subscription(subject, show))
        await bus.flush()
        print(f"Following {' and '.join(subjects)}", file=sys.stderr, flush=True)
        await run_all(bus.keep_connected(note), done.wait())
