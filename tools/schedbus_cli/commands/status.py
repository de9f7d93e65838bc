"""`schedbus status`."""

import asyncio
import time
from contextlib import suppress
from typing import Annotated

import typer

from schedbus.client import Client
from schedbus.model.errors import SchedbusError
from schedbus.model.status import Status
from schedbus.runtime.settings import Settings
from schedbus.status import awaits_sync, gather_status
from schedbus.store.connection import Store
from schedbus_cli.options import Output, duration_option, new_app, with_settings
from schedbus_cli.output import DATA_FORMS, ago, plain, print_data, table
from schedbus_cli.progress import Progress
from schedbus_cli.queues import queue_table

app = new_app()

_UNSETTLED = ("syncing", "stale")


@app.command()
@with_settings("bus", "store")
async def status(
    settings: Settings,
    wait: Annotated[str, typer.Option(metavar="DURATION", help="Wait this long for ready.")] = "0s",
    output: Output = "table",
) -> None:
    """Show replicas, queues, and how current each kind is. It works with the services down.

    Exits with 0 once pods and nodes are synced, and nothing is syncing or stale.
    """
    deadline = time.monotonic() + duration_option("--wait", wait)
    progress = Progress()
    async with Client(settings) as client, Store(settings) as store:
        while True:
            late = time.monotonic() >= deadline
            # The whole status costs every service something, just when they are busiest.
            if not late and await awaits_sync(store, settings.stale_after):
                progress.waiting("pods and nodes are not synced")
                await asyncio.sleep(0.05)
                continue
            found = await _status(client, store)
            if found.ready or late:
                break
            behind = [f"{e.kind} is {e.state}" for e in found.kinds if e.state in _UNSETTLED]
            progress.waiting("; ".join([*found.problems, *behind][:3]))
            await asyncio.sleep(0.2)
    if output in DATA_FORMS:
        print_data(found, output)
    else:
        print(render(found))
    raise typer.Exit(0 if found.ready else 1)


async def _status(client: Client, store: Store) -> Status:
    try:
        await store.command("PING")
    except SchedbusError:
        # An observer may send queries and no more. A cache can look around on their behalf.
        with suppress(SchedbusError):
            return await client.status()
    return await gather_status(client.bus, store, client.settings.stale_after)


def render(found: Status) -> str:
    kinds = [
        (
            each.kind,
            each.state,
            each.objects,
            "-" if each.lag is None else each.lag,
            ago(each.confirmed_at),
            each.watcher or "-",
            each.cache or "-",
        )
        for each in found.kinds
    ]
    parts = [
        f"Cluster {plain(found.cluster)} is {'ready' if found.ready else 'NOT READY'}.",
        table(("KIND", "STATE", "OBJECTS", "LAG", "CONFIRMED", "WATCHER", "CACHE"), kinds),
    ]
    if found.replicas:
        rows = [(r.service, r.id, r.version, ",".join(r.holds) or "-") for r in found.replicas]
        parts.append(table(("SERVICE", "REPLICA", "VERSION", "HOLDS"), rows))
    if found.queues:
        parts.append(str(queue_table(found.queues)))
    stubs = [
        f"{each.kind} {key} is only a stub on the bus: {why}"
        for each in found.kinds
        for key, why in each.stubs.items()
    ]
    if problems := found.problems + stubs:
        parts.append("\n".join(["Problems:", *(f"  {plain(each)}" for each in problems)]))
    return "\n\n".join(parts)
