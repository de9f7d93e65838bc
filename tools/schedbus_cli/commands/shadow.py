"""`schedbus shadow`."""

import asyncio
import time
from collections.abc import Sequence
from typing import Annotated

import typer

from schedbus.model.errors import InputError, SchedbusError
from schedbus.model.shadow import Comparison
from schedbus.runtime.settings import Settings
from schedbus.store.connection import Store
from schedbus.store.queue import all_queues
from schedbus.store.verdicts import Verdicts
from schedbus_cli import shadowing
from schedbus_cli.display import Display
from schedbus_cli.options import duration_option, new_app, with_settings
from schedbus_cli.pages import Page
from schedbus_cli.progress import Progress

app = new_app()


@app.command()
@with_settings("bus", "store")
async def shadow(
    settings: Settings,
    display: Display,
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[CONTROLLER]...", help="Else all that have had a dry run."),
    ] = None,
    delay: Annotated[
        str, typer.Option(metavar="DURATION", help="How long the other controller may take.")
    ] = "10s",
    wait: Annotated[
        str, typer.Option(metavar="DURATION", help="Wait this long for the first pass.")
    ] = "0s",
) -> None:
    """Compare what controllers in a dry run would write with what the cluster has.

    Exits with 0 if all agrees, 3 if anything differs, and 1 if that cannot be told yet.
    """
    seconds = duration_option("--delay", delay)
    deadline = time.monotonic() + duration_option("--wait", wait)
    found: list[Comparison] = []
    progress = Progress()

    async def page() -> Page:
        while True:
            known = [each.controller for each in await all_queues(store) if each.dry_run]
            found[:] = [await Verdicts(store, each).comparison(seconds) for each in names or known]
            why = next(filter(None, (each.unfinished for each in found)), "")
            if time.monotonic() >= deadline or (found and not why):
                break
            progress.waiting(why or "no dry run has begun")
            await asyncio.sleep(0.2)
        _check_known(names or (), known, settings.cluster_name)
        return Page(
            data={"cluster": settings.cluster_name, "items": found},
            cluster=settings.cluster_name,
            parts=shadowing.report(found, wide=display.wide),
            sheet=shadowing.sheet(found),
        )

    async with Store(settings) as store:
        await display.show(page)
    raise typer.Exit(shadowing.exit_status(found))


def _check_known(names: Sequence[str], known: Sequence[str], cluster: str) -> None:
    if not known:
        raise SchedbusError(
            f"cluster {cluster} has had no dry run: start `schedbus up --dry-run`, or a "
            "reconciler with --dry-run"
        )
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"{unknown[0][:80]!r} has had no dry run; these have: {', '.join(known)}")
