"""`schedbus estimate`."""

import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from schedbus.model.errors import InputError
from schedbus.model.estimates import MAX_PAGE, Estimate
from schedbus.runtime.settings import Settings
from schedbus_cli.describing import WorkloadOptions
from schedbus_cli.estimating import report, report_fleet
from schedbus_cli.options import AllowStale, Output, new_app, with_settings
from schedbus_cli.output import plain
from schedbus_cli.verdict import objection

app = new_app()

_NODES_IN_A_TABLE = 20


@app.command()
@with_settings("bus", "kube")
async def estimate(
    settings: Settings,
    flags: dict[str, str],
    described: WorkloadOptions,
    grow: Annotated[
        str, typer.Option(metavar="NODE", help="Count how many more nodes like this it needs.")
    ] = "",
    check: Annotated[
        bool, typer.Option("--check", help="Exit with 3 unless it is sure to fit.")
    ] = False,
    allow_inexact: Annotated[
        bool, typer.Option("--allow-inexact", help="With --check: one way to fit is enough.")
    ] = False,
    allow_unmodelled: Annotated[
        bool,
        typer.Option("--allow-unmodelled", help="With --check: pass over what is not modelled."),
    ] = False,
    all_clusters: Annotated[
        bool, typer.Option("--all-clusters", help="Ask every cluster on the bus.")
    ] = False,
    allow_stale: AllowStale = False,
    output: Output = "table",
) -> None:
    """Count how many more pods fit, and say why no more do.

    \b
      schedbus estimate -f deployment.yaml
      schedbus estimate -f job.yaml --check && kubectl apply -f job.yaml
      schedbus estimate -f job.yaml --grow gpu-1
      schedbus estimate pod/stuck -n ml
      schedbus estimate --request cpu=2,nvidia.com/gpu=8 --tolerate nvidia.com/gpu
      helm template ./chart | schedbus estimate -f - --together
    """
    if (allow_inexact or allow_unmodelled) and not check:
        raise InputError("--allow-inexact and --allow-unmodelled are for --check")
    if (described.server_dry_run or grow) and all_clusters:
        flag = "--grow" if grow else "--server-dry-run"
        raise InputError(f"{flag} asks one cluster, so it cannot go with --all-clusters")
    workload = await described.read(settings, flags)
    limit = _NODES_IN_A_TABLE if output == "table" else MAX_PAGE
    query = workload.query(
        selector=described.selector,
        limit=limit,
        allow_stale=allow_stale,
        grow=grow.removeprefix("node/"),
    )
    ask = report_fleet if all_clusters else report
    answers = await ask(settings, workload, query, output)
    if check:
        _check(answers, allow_inexact=allow_inexact, allow_unmodelled=allow_unmodelled)


def _check(answers: Sequence[Estimate], *, allow_inexact: bool, allow_unmodelled: bool) -> None:
    """Of several clusters, one with room is enough."""
    objections = [
        objection(each, allow_inexact=allow_inexact, allow_unmodelled=allow_unmodelled)
        for each in answers
    ]
    if all(objections):
        sys.stdout.flush()
        for answer, why in zip(answers, objections, strict=True):
            where = f" in {answer.cluster}" if len(answers) > 1 else ""
            print(plain(f"schedbus: the check failed{where}: {why}"), file=sys.stderr)
        raise typer.Exit(3)
