"""`schedbus usage`."""

from typing import Annotated

import typer

from schedbus.client import Client
from schedbus.model.usage import UsageReport
from schedbus.runtime.settings import Settings
from schedbus_cli.clusters import ask_every_cluster
from schedbus_cli.options import AllowStale, Namespace, Output, new_app, with_settings
from schedbus_cli.output import plain, print_json, warn_if_stale, warn_of_gaps
from schedbus_cli.shares import added_up, report

app = new_app()


@app.command()
@with_settings("bus")
async def usage(
    settings: Settings,
    by: Annotated[
        str, typer.Option("--by", metavar="WHAT", help="namespace, queue, priority or label:KEY.")
    ] = "namespace",
    namespace: Namespace = "",
    all_clusters: Annotated[
        bool, typer.Option("--all-clusters", help="Add up every cluster on the bus.")
    ] = False,
    allow_stale: AllowStale = False,
    output: Output = "table",
) -> None:
    """Show who requests what and who waits for it, and how scattered the free GPUs are."""

    async def ask(client: Client) -> UsageReport:
        return await client.usage(by, namespace=namespace, allow_stale=allow_stale)

    answer: UsageReport
    if all_clusters:
        answers, unanswered = await ask_every_cluster(settings, ask)
        answer = added_up(list(answers.values()), unanswered)
    else:
        async with Client(settings) as client:
            answer = await ask(client)
    if output == "json":
        print_json(answer)
        return
    warn_if_stale(answer.stale, answer.as_of)
    warn_of_gaps(answer.ignored)
    if all_clusters:
        print(f"Clusters: {plain(', '.join(answers))}\n")
    print(report(answer, by))
