"""`schedbus top`."""

import asyncio
import signal
import sys
from importlib.util import find_spec
from typing import Annotated

import typer

from schedbus.client import Client
from schedbus.model.errors import InputError, SchedbusError
from schedbus.model.labels import parse_selector
from schedbus.runtime.settings import Settings
from schedbus_cli.options import Namespaces, Selector, new_app, with_settings

app = new_app()

_ANSWER_SECONDS = 4.0


@app.command()
@with_settings("bus")
async def top(
    settings: Settings,
    namespaces: Namespaces,
    selector: Selector = "",
    group_by: Annotated[str, typer.Option(metavar="LABEL", help="Add up by this label.")] = "",
    sort: Annotated[
        str, typer.Option(metavar="BY", help="name, or a resource: the fullest first.")
    ] = "name",
) -> None:
    """Watch nodes fill and empty, with waiting work, usage and live events.

    It needs only NATS, and costs the API server nothing. Set NO_COLOR for no colour.
    """
    parse_selector(selector)
    async with Client(settings, timeout=_ANSWER_SECONDS) as client:
        if not (sys.stdin.isatty() and sys.stdout.isatty()):
            raise InputError("top needs a terminal; in a pipe, use `schedbus nodes` or `tail`")
        if find_spec("textual") is None:
            raise SchedbusError("this installation has no `top`; try `schedbus nodes -w`")
        from schedbus_cli.top.app import Top
        from schedbus_cli.top.feed import Feed
        from schedbus_cli.top.fleet import Choice

        screen = Top(
            Feed(client),
            Choice(selector=selector, group_by=group_by, sort=sort, namespace=namespaces.only),
        )
        # Or `kill` would leave the terminal raw.
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, screen.exit)
        await screen.run_async()
    raise typer.Exit(screen.return_code or 0)
