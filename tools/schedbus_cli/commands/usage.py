"""`schedbus usage`."""

from typing import Annotated

import typer

from schedbus.client import Client
from schedbus.model.usage import UsageReport
from schedbus.runtime.settings import Settings
from schedbus_cli.clusters import ask_every_cluster
from schedbus_cli.display import Display
from schedbus_cli.options import AllowStale, Namespaces, new_app, with_settings
from schedbus_cli.output import gaps, staleness
from schedbus_cli.pages import Page
from schedbus_cli.shares import added_up, report, sheet

app = new_app()


@app.command()
@with_settings("bus")
async def usage(
    settings: Settings,
    namespaces: Namespaces,
    display: Display,
    by: Annotated[
        str, typer.Option("--by", metavar="WHAT", help="namespace, queue, priority or label:KEY.")
    ] = "namespace",
    all_clusters: Annotated[
        bool, typer.Option("--all-clusters", help="Add up every cluster on the bus.")
    ] = False,
    allow_stale: AllowStale = False,
) -> None:
    """Show who requests what and who waits for it, and how scattered the free GPUs are."""

    async def ask(client: Client) -> UsageReport:
        return await client.usage(by, namespace=namespaces.only, allow_stale=allow_stale)

    async def page() -> Page:
        answer: UsageReport
        if all_clusters:
            answers, unanswered = await ask_every_cluster(settings, ask)
            answer, cluster = added_up(list(answers.values()), unanswered), ", ".join(answers)
        else:
            answer, cluster = await ask(client), settings.cluster_name
        return Page(
            data=answer,
            cluster=cluster,
            parts=report(answer, by),
            sheet=sheet(answer, by),
            warnings=[*staleness(answer.stale, answer.as_of), *gaps(answer.ignored)],
        )

    async with Client(settings) as client:
        await display.show(page)
