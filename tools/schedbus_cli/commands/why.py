"""`schedbus why`."""

from typing import Annotated

import typer

from schedbus.client import Client
from schedbus.runtime.settings import Settings
from schedbus_cli.options import AllowStale, Output, new_app, with_settings
from schedbus_cli.output import print_json, warn_if_stale
from schedbus_cli.waiting import explanation

app = new_app()


@app.command()
@with_settings("bus")
async def why(
    settings: Settings,
    target: Annotated[
        str, typer.Argument(metavar="KIND/NAME", help="A pod, a PodGroup, or what owns pods.")
    ],
    namespace: Annotated[
        str, typer.Option("-n", "--namespace", metavar="NAME", help="Its namespace.")
    ] = "default",
    allow_stale: AllowStale = False,
    output: Output = "table",
) -> None:
    """Say why a pod, gang or workload waits, and what would let it run."""
    async with Client(settings) as client:
        answer = await client.why(target, namespace=namespace, allow_stale=allow_stale)
    if output == "json":
        print_json(answer)
        return
    warn_if_stale(answer.stale, answer.as_of)
    print("\n".join(explanation(answer)))
