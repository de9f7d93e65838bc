"""`schedbus pending`."""

from schedbus.client import Client
from schedbus.runtime.settings import Settings
from schedbus_cli.display import Display
from schedbus_cli.options import AllowStale, Namespaces, new_app, with_settings
from schedbus_cli.output import gaps, plain, staleness
from schedbus_cli.pages import Page
from schedbus_cli.waiting import pending_sheet, pending_table

app = new_app()


@app.command()
@with_settings("bus")
async def pending(
    settings: Settings, namespaces: Namespaces, display: Display, allow_stale: AllowStale = False
) -> None:
    """List all work that waits, oldest first: a row for each gang, workload or bare pod."""
    namespace = namespaces.only
    nothing = f"Nothing waits in namespace {plain(namespace)}." if namespace else "Nothing waits."

    async def page() -> Page:
        answer = await client.pending(namespace=namespace, allow_stale=allow_stale)
        return Page(
            data=answer,
            cluster=settings.cluster_name,
            parts=[pending_table(answer.items, wide=display.wide) if answer.items else nothing],
            sheet=pending_sheet(answer.items),
            warnings=[*staleness(answer.stale, answer.as_of), *gaps(answer.ignored)],
        )

    async with Client(settings) as client:
        await display.show(page)
