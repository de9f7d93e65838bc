"""`schedbus pending`."""

from schedbus.client import Client
from schedbus.runtime.settings import Settings
from schedbus_cli.options import AllowStale, Namespace, Output, new_app, with_settings
from schedbus_cli.output import plain, print_json, warn_if_stale, warn_of_gaps
from schedbus_cli.waiting import pending_table

app = new_app()


@app.command()
@with_settings("bus")
async def pending(
    settings: Settings,
    namespace: Namespace = "",
    allow_stale: AllowStale = False,
    output: Output = "table",
) -> None:
    """List all work that waits, oldest first: a row for each gang, workload or bare pod."""
    async with Client(settings) as client:
        answer = await client.pending(namespace=namespace, allow_stale=allow_stale)
    if output == "json":
        print_json(answer)
        return
    warn_if_stale(answer.stale, answer.as_of)
    warn_of_gaps(answer.ignored)
    nothing = f"Nothing waits in namespace {plain(namespace)}." if namespace else "Nothing waits."
    print(pending_table(answer.items) if answer.items else nothing)
