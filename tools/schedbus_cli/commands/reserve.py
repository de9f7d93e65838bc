"""`schedbus reserve`."""

from typing import Annotated

import typer

from schedbus.client import Client
from schedbus.model.reservations import check_id
from schedbus.runtime.settings import Settings
from schedbus_cli.describing import WorkloadOptions
from schedbus_cli.explain import explain
from schedbus_cli.options import Output, duration_option, new_app, with_settings
from schedbus_cli.output import DATA_FORMS, print_data
from schedbus_cli.planning import reserved

app = new_app()


@app.command()
@with_settings("bus", "kube")
async def reserve(
    settings: Settings,
    flags: dict[str, str],
    name: Annotated[str, typer.Argument(metavar="ID", help="Yours to choose. Safe to repeat.")],
    described: WorkloadOptions,
    ttl: Annotated[
        str, typer.Option(metavar="DURATION", help="For how long, an hour at most.")
    ] = "2m",
    output: Output = "table",
) -> None:
    """Hold room for all of a workload's pods, or exit with 3.

    Estimates count the room as taken until pods labelled schedbus.io/reservation=ID are bound, it
    is released, or its time is up. No scheduler honours it.

    \b
      schedbus reserve run-42 -f job.yaml --ttl 5m && kubectl apply -f job.yaml
    """
    seconds = duration_option("--ttl", ttl)
    check_id(name)
    workload = await described.read(settings, flags)
    async with Client(settings) as client:
        answer = await client.reserve(name, workload, ttl=seconds, selector=described.selector)
    if output in DATA_FORMS:
        print_data(answer, output)
    else:
        print(reserved(answer))
        if answer.estimate and not answer.estimate.fits:
            print(f"\n{explain(workload, answer.estimate)}")
    if not answer.held:
        raise typer.Exit(3)
