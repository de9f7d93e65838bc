"""`schedbus whatif`."""

import re
from collections import Counter
from typing import Annotated

import typer

from schedbus.client import Client
from schedbus.model.errors import InputError
from schedbus.runtime.settings import Settings
from schedbus_cli.options import AllowStale, Output, new_app, with_settings
from schedbus_cli.output import DATA_FORMS, name_cluster, print_data, staleness, warn
from schedbus_cli.planning import outcome

app = new_app()


@app.command()
@with_settings("bus")
async def whatif(
    settings: Settings,
    drain: Annotated[
        list[str] | None, typer.Option(metavar="NODE", help="Cordon and empty this node.")
    ] = None,
    drain_selector: Annotated[
        str, typer.Option(metavar="LABELS", help="The same for a zone or a pool, as for -l.")
    ] = "",
    add: Annotated[
        list[str] | None, typer.Option(metavar="NODE=COUNT", help="Add copies of this node.")
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Exit with 3 if anything is stranded or blocked.")
    ] = False,
    allow_stale: AllowStale = False,
    output: Output = "table",
) -> None:
    """Try draining or adding nodes, on paper. Nothing in the cluster is touched.

    \b
      schedbus whatif --drain gpu-2 --check && kubectl drain gpu-2 --ignore-daemonsets
      schedbus whatif --drain-selector topology.kubernetes.io/zone=east
      schedbus whatif --drain-selector pool=old --add new-1=4
    """
    if not (drain or drain_selector.strip() or add):
        raise InputError("say what to try, with --drain, --drain-selector or --add")
    async with Client(settings) as client:
        answer = await client.whatif(
            drain=[_node(name) for text in drain or () for name in text.split(",")],
            drain_selector=drain_selector,
            add=_counts(add or []),
            allow_stale=allow_stale,
        )
    if output in DATA_FORMS:
        print_data(answer, output)
    else:
        warn(*staleness(answer.stale, answer.as_of))
        name_cluster(settings.cluster_name)
        print(outcome(answer))
    if check and not answer.is_clear:
        raise typer.Exit(3)


def _node(text: str) -> str:
    """As `kubectl get -o name` spells it, too."""
    return text.strip().removeprefix("node/")


def _counts(texts: list[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for text in (each for several in texts for each in several.split(",")):
        if not (match := re.fullmatch(r"(.+)=([0-9]{1,9})", text.strip())):
            raise InputError(f"--add: {text[:80]!r} is not like gpu-1=4")
        counts[_node(match[1])] += int(match[2])
    return counts
