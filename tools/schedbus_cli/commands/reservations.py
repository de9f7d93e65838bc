"""`schedbus reservations`."""

from schedbus.client import Client
from schedbus.runtime.settings import Settings
from schedbus_cli.display import Display
from schedbus_cli.options import AllowStale, Namespaces, new_app, with_settings
from schedbus_cli.output import staleness
from schedbus_cli.pages import Page
from schedbus_cli.planning import reservations_table

app = new_app()


@app.command()
@with_settings("bus")
async def reservations(
    settings: Settings, namespaces: Namespaces, display: Display, allow_stale: AllowStale = False
) -> None:
    """List the room that is held. No scheduler honours it."""

    async def page() -> Page:
        answer = await client.reservations(namespace=namespaces.only, allow_stale=allow_stale)
        rows = reservations_table(answer.items)
        return Page(
            data=answer,
            cluster=settings.cluster_name,
            parts=[rows if answer.items else "No room is held."],
            sheet=rows,
            warnings=staleness(answer.stale, answer.as_of),
        )

    async with Client(settings) as client:
        await display.show(page)
