"""`schedbus estimate`."""

import asyncio
import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from schedbus.bus.clusters import find_clusters
from schedbus.client import Client
from schedbus.model.errors import InputError, SchedbusError, UnavailableError, describe
from schedbus.model.estimates import MAX_PAGE, Estimate, EstimateQuery
from schedbus.model.labels import parse_selector
from schedbus.model.meta import is_object_name
from schedbus.runtime.settings import Settings
from schedbus.workloads import Workload, read_requests, tolerating
from schedbus_cli.explain import explain, explain_fleet
from schedbus_cli.options import AllowStale, Output, Selector, new_app, with_settings
from schedbus_cli.output import plain, print_json, warn_if_stale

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
      schedbus estimate --like pod/stuck -n ml
      schedbus estimate --request cpu=2,nvidia.com/gpu=8 --tolerate nvidia.com/gpu
      helm template ./chart | schedbus estimate -f - --together
    """
    if bool(files or like) == bool(request):
        raise InputError("describe the pod with -f FILE or --like KIND/NAME, or else --request")
    if namespace and not is_object_name(namespace):
        raise InputError(f"-n: {namespace[:80]!r} is not the name of a namespace")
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
    limit = MAX_PAGE if output == "json" else _NODES_IN_A_TABLE
    query = workload.query(selector=selector, limit=limit, allow_stale=allow_stale)
    report = _report_fleet if all_clusters else _report
    await report(settings, workload, query, as_json=output == "json")


def _mention_context_namespace(settings: Settings) -> None:
    from schedbus.kube.credentials.kubeconfig import select  # Slow to import.

    theirs = plain(select(settings.kubeconfig, settings.context).namespace)
    if theirs not in ("", "default"):
        print(f"The context's namespace is not used; for that, add -n {theirs}.", file=sys.stderr)


async def _report(
    settings: Settings, workload: Workload, query: EstimateQuery, *, as_json: bool
) -> None:
    answer = await _ask(settings, settings.cluster_name, query, every_node=as_json)
    if as_json:
        print_json(answer)
    else:
        warn_if_stale(answer.stale, answer.as_of)
        print(explain(workload, answer))


async def _report_fleet(
    settings: Settings, workload: Workload, query: EstimateQuery, *, as_json: bool
) -> None:
    async with Client(settings) as client:
        clusters = await find_clusters(client.bus)
    answers, failures = await _ask_each(settings, clusters, query, every_node=as_json)
    unanswered = {name: describe(error) for name, error in failures.items()}
    if not answers:
        if failures and all(isinstance(each, InputError) for each in failures.values()):
            raise failures[clusters[0]]
        causes = "; ".join(f"{name}: {why}" for name, why in unanswered.items())
        raise UnavailableError(f"no cluster answered: {causes or 'the bus has none'}")
    if not as_json:
        print(explain_fleet(workload, answers, unanswered))
        return
    items = list(answers.values())
    times = [each.as_of for each in items if each.as_of]
    print_json(
        {
            "replicas": sum(each.replicas for each in items),
            "exact": not unanswered and all(each.exact for each in items),
            "items": items,
            "unanswered": unanswered,
            "asOf": min(times) if len(times) == len(items) else None,
            "stale": any(each.stale for each in items),
        }
    )


async def _ask_each(
    settings: Settings, clusters: Sequence[str], query: EstimateQuery, *, every_node: bool
) -> tuple[dict[str, Estimate], dict[str, SchedbusError]]:
    asking = (_ask(settings, name, query, every_node=every_node) for name in clusters)
    answers, failures = {}, {}
    outcomes = await asyncio.gather(*asking, return_exceptions=True)
    for name, outcome in zip(clusters, outcomes, strict=True):
        if isinstance(outcome, Estimate):
            answers[name] = outcome
        elif isinstance(outcome, SchedbusError):
            failures[name] = outcome
        else:
            raise outcome
    return answers, failures


async def _ask(
    settings: Settings, cluster: str, query: EstimateQuery, *, every_node: bool
) -> Estimate:
    async with Client(settings, cluster_name=cluster) as client:
        return await client.estimate(query, every_node=every_node)
