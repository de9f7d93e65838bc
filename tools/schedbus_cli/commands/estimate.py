"""`schedbus estimate`."""

import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from schedbus.client import Client
from schedbus.model.errors import InputError
from schedbus.model.estimates import MAX_PAGE, Estimate
from schedbus.model.labels import parse_selector
from schedbus.model.meta import is_object_name
from schedbus.runtime.settings import Settings
from schedbus.workloads import read_requests, tolerating
from schedbus_cli.estimating import report, report_fleet
from schedbus_cli.options import AllowStale, Output, Selector, new_app, with_settings
from schedbus_cli.output import plain
from schedbus_cli.verdict import objection

app = new_app()

_NODES_IN_A_TABLE = 20


def _option(*names: str, metavar: str, about: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=about, show_default=False)


Many = list[str] | None


@app.command()
@with_settings("bus", "kube")
async def estimate(
    settings: Settings,
    flags: dict[str, str],
    files: Annotated[
        Many, _option("-f", "--filename", metavar="FILE", about="A manifest, a folder, or -.")
    ] = None,
    like: Annotated[
        Many, _option(metavar="KIND/NAME", about="A pod or workload of the cluster.")
    ] = None,
    request: Annotated[
        Many, _option(metavar="AMOUNTS", about="A plain pod, such as cpu=2,nvidia.com/gpu=8.")
    ] = None,
    tolerate: Annotated[
        Many, _option(metavar="TAINT", about="Also tolerate KEY[=VALUE][:EFFECT], or * for all.")
    ] = None,
    names: Annotated[
        Many, _option("--name", metavar="NAME", about="Of several workloads: [KIND/]NAME[:ROLE].")
    ] = None,
    together: Annotated[
        bool, typer.Option("--together", help="Count whole sets of the workloads.")
    ] = False,
    namespace: Annotated[
        str, _option("-n", "--namespace", metavar="NAME", about="Else the manifest's, or default.")
    ] = "",
    replicas: Annotated[
        int | None, _option(metavar="N", about="How many more pods, or whole sets, are wanted.")
    ] = None,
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
    server_dry_run: Annotated[
        bool, typer.Option("--server-dry-run", help="Have the API server finish the pods first.")
    ] = False,
    selector: Selector = "",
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
      schedbus estimate --like pod/stuck -n ml
      schedbus estimate --request cpu=2,nvidia.com/gpu=8 --tolerate nvidia.com/gpu
      helm template ./chart | schedbus estimate -f - --together
    """
    if bool(files or like) == bool(request):
        raise InputError("describe the pod with -f FILE or --like KIND/NAME, or else --request")
    if namespace and not is_object_name(namespace):
        raise InputError(f"-n: {namespace[:80]!r} is not the name of a namespace")
    if (allow_inexact or allow_unmodelled) and not check:
        raise InputError("--allow-inexact and --allow-unmodelled are for --check")
    if server_dry_run and all_clusters:
        raise InputError("--server-dry-run asks one cluster, so it cannot go with --all-clusters")
    parse_selector(selector)
    if not namespace and (like or "kubeconfig" in flags or "context" in flags):
        _mention_context_namespace(settings)
    if request:
        if names or together:
            raise InputError("--name and --together are for the workloads of -f or --like")
        workload = read_requests(request, namespace)
    else:
        async with Client(settings) as client:
            workload = await client.workload(
                *files or (),
                like=like or (),
                names=names or (),
                together=together,
                namespace=namespace,
            )
    workload = tolerating(workload, tolerate or ())
    workload = workload if replicas is None else workload.wanting(replicas)
    if server_dry_run:
        async with Client(settings) as client:
            workload = await client.dry_run(workload)
    limit = MAX_PAGE if output == "json" else _NODES_IN_A_TABLE
    query = workload.query(selector=selector, limit=limit, allow_stale=allow_stale)
    ask = report_fleet if all_clusters else report
    answers = await ask(settings, workload, query, as_json=output == "json")
    if check:
        _check(answers, allow_inexact=allow_inexact, allow_unmodelled=allow_unmodelled)


def _mention_context_namespace(settings: Settings) -> None:
    from schedbus.kube.credentials.kubeconfig import select  # Slow to import.

    theirs = plain(select(settings.kubeconfig, settings.context).namespace)
    if theirs not in ("", "default"):
        print(f"The context's namespace is not used; for that, add -n {theirs}.", file=sys.stderr)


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
