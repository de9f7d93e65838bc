"""`schedbus why`."""

from typing import Annotated

import typer

from schedbus.client import Client
from schedbus.runtime.settings import Settings
from schedbus_cli.display import Display, Watch
from schedbus_cli.options import AllowStale, Output, new_app, qualified, with_settings
from schedbus_cli.output import plain, staleness
from schedbus_cli.pages import Page
from schedbus_cli.waiting import explanation

app = new_app()


@app.command()
@with_settings("bus")
async def why(
    settings: Settings,
    target: Annotated[
        list[str],
        typer.Argument(metavar="KIND/NAME...", help="A pod, a PodGroup, or what owns pods."),
    ],
    namespace: Annotated[
        str, typer.Option("-n", "--namespace", metavar="NAME", help="Its namespace.")
    ] = "default",
    allow_stale: AllowStale = False,
    output: Output = "table",
    watch: Watch = False,
) -> None:
    """Say why a pod, gang or workload waits, and what would let it run."""
    names = qualified(target)

    async def page() -> Page:
        answers = [await client.why(n, namespace=namespace, allow_stale=allow_stale) for n in names]
        titles = [f"{plain(name)}: " * (len(names) > 1) for name in names]
        texts = ("\n".join(explanation(each, timeless=watch)) for each in answers)
        return Page(
            data=answers[0] if len(names) == 1 else {"items": answers},
            cluster=settings.cluster_name,
            parts=[title + text for title, text in zip(titles, texts, strict=True)],
            warnings=staleness(any(each.stale for each in answers), answers[0].as_of),
        )

    async with Client(settings) as client:
        await Display(output, watch=watch).show(page)
