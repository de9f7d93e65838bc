"""`schedbus reservations`."""

from schedbus.client import Client
from schedbus.runtime.settings import Settings
from schedbus_cli.options import AllowStale, Namespace, Output, new_app, with_settings
from schedbus_cli.output import print_json, warn_if_stale
from schedbus_cli.planning import reservations_table

app = new_app()


@app.command()
@with_settings("bus")
async def reservations(
    settings: Settings,
    namespace: Namespace = "",
    allow_stale: AllowStale = False,
    output: Output = "table",
) -> None:
    """List the room that is held. No scheduler honours it."""
    async with Client(settings) as client:
        answer = await client.reservations(namespace=namespace, allow_stale=allow_stale)
    if output == "json":
        print_json(answer)
        return
    warn_if_stale(answer.stale, answer.as_of)
    print(reservations_table(answer.items) if answer.items else "No room is held.")
