"""`schedbus release`."""

from typing import Annotated

import typer

from schedbus.client import Client
from schedbus.model.reservations import check_id
from schedbus.runtime.settings import Settings
from schedbus_cli.options import new_app, with_settings
from schedbus_cli.output import plain

app = new_app()


@app.command()
@with_settings("bus", "kube")
async def release(
    settings: Settings,
    names: Annotated[list[str], typer.Argument(metavar="ID...", help="As given to `reserve`.")],
    namespace: Annotated[
        str, typer.Option("-n", "--namespace", metavar="NAME", help="Its workload's namespace.")
    ] = "default",
) -> None:
    """Give back the room that a reservation holds. It is no error if there is none."""
    async with Client(settings) as client:
        for name in list(map(check_id, names)):
            found = await client.release(name, namespace=namespace)
            print(
                plain(f"Released {name}." if found else f"{namespace} has no reservation {name}.")
            )
