"""`schedbus workqueue` and `schedbus workqueue retry`."""

from typing import Annotated

import typer

from schedbus.model.errors import InputError
from schedbus.runtime.settings import Settings
from schedbus.store.connection import Store
from schedbus.store.queue import all_queues
from schedbus_cli.display import Display
from schedbus_cli.options import Output, new_app, with_settings
from schedbus_cli.output import DATA_FORMS, print_data
from schedbus_cli.pages import Page
from schedbus_cli.queues import failing_table, queue_table

app = new_app()


@app.callback(invoke_without_command=True)
@with_settings("bus", "store")
async def workqueue(
    context: typer.Context,
    settings: Settings,
    display: Display,
    limit: Annotated[
        int, typer.Option(min=0, max=10_000, metavar="N", help="Failing keys to list, a queue.")
    ] = 100,
) -> None:
    """Show each controller's queue, and the keys that are failing with their errors."""
    if context.invoked_subcommand:
        return

    async def page() -> Page:
        queues = [await each.status(limit) for each in await all_queues(store)]
        counts, failing = queue_table(queues), failing_table(queues)
        nothing = f"No controller has run for cluster {settings.cluster_name}."
        return Page(
            data={"items": queues},
            cluster=settings.cluster_name,
            parts=[each for each in (counts, failing) if each.rows] or [nothing],
            sheet=counts,
        )

    async with Store(settings) as store:
        await display.show(page)


@app.command()
@with_settings("bus", "store")
async def retry(
    settings: Settings,
    controller: Annotated[str | None, typer.Argument(help="Every controller, if left out.")] = None,
    keys: Annotated[list[str] | None, typer.Argument(help="Every failing key, if none.")] = None,
    output: Output = "table",
) -> None:
    """Run keys now, without waiting for their backoff."""
    woken = []
    async with Store(settings) as store:
        queues = await all_queues(store)
        known = sorted({each.controller for each in queues})
        if controller and controller not in known:
            raise InputError(
                f"no queue is named {controller!r}; we have: {', '.join(known) or '-'}"
            )
        for each in queues:
            if controller in (None, each.controller):
                chosen = keys or await each.failing_keys()
                for first in range(0, len(chosen), 1000):
                    await each.add(chosen[first : first + 1000])
                woken.append(
                    {"controller": each.controller, "dryRun": each.dry_run, "keys": chosen}
                )
                if output not in DATA_FORMS:
                    name = each.controller + (" (dry run)" if each.dry_run else "")
                    print(f"{name}: queued {len(chosen)} {'key' if len(chosen) == 1 else 'keys'}")
    if output in DATA_FORMS:
        print_data({"items": woken}, output)
