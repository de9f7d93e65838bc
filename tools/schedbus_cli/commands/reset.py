"""`schedbus reset`."""

import sys
from typing import Annotated

import typer

from schedbus.bus.connection import Bus
from schedbus.bus.history import History
from schedbus.bus.streams import Stream, streams_of
from schedbus.runtime.settings import Settings
from schedbus.store.connection import Store
from schedbus_cli.options import Output, new_app, with_settings
from schedbus_cli.output import DATA_FORMS, print_data

app = new_app()


@app.command()
@with_settings("bus", "store")
async def reset(
    settings: Settings,
    yes: Annotated[bool, typer.Option("-y", "--yes", help="On a terminal, do not ask.")] = False,
    output: Output = "table",
) -> None:
    """Drop one cluster's streams and Redis keys. Nothing in Kubernetes is touched.

    Running services rebuild them, and queries are refused until they have.
    """
    name = settings.cluster_name
    async with Bus(settings) as bus, Store(settings) as store:
        if not yes and sys.stdin.isatty():
            typer.confirm(f"Drop all that NATS and Redis hold for cluster {name}?", abort=True)
        # Both must answer before either loses anything.
        await store.command("PING")
        kinds = sorted(await streams_of(bus))
        for kind in kinds:
            await Stream(bus, kind).delete()
        streams = len(kinds) + await History(bus).drop()
        keys = await store.drop_everything()
    if output in DATA_FORMS:
        print_data({"cluster": name, "streams": streams, "keys": keys}, output)
    else:
        print(f"Dropped {streams} streams and {keys} Redis keys of cluster {name}.")
