"""`schedbus nodes`."""

from collections.abc import Sequence
from typing import Annotated

import msgspec
import typer

from schedbus.client import Client
from schedbus.model.answers import NodeSummary
from schedbus.model.devices import IMPLICIT
from schedbus.runtime.settings import Settings
from schedbus_cli import usage
from schedbus_cli.options import AllowStale, Output, Selector, new_app, with_settings
from schedbus_cli.output import amount, plain, print_json, table, warn_if_stale, warn_if_truncated

app = new_app()


@app.command()
@with_settings("bus")
async def nodes(
    settings: Settings,
    name: Annotated[str, typer.Argument(help="One node, with its pods.", show_default=False)] = "",
    selector: Selector = "",
    group_by: Annotated[str, typer.Option(metavar="LABEL", help="Add up by this label.")] = "",
    sort: Annotated[
        str, typer.Option(metavar="BY", help="name, a resource or a class: the fullest first.")
    ] = "name",
    pods: Annotated[bool, typer.Option("--pods", help="List each node's pods.")] = False,
    allow_stale: AllowStale = False,
    output: Output = "table",
) -> None:
    """Show what each node's pods request, out of what it can allocate."""
    async with Client(settings) as client:
        answer = await client.nodes(
            name, selector=selector, pods=pods or bool(name), allow_stale=allow_stale
        )
    total = usage.add_up("TOTAL", answer.items)
    groups = usage.group_by(group_by, answer.items) if group_by else []
    if sort != "name":
        resources = usage.sort_resources(sort, total)
        answer.items.sort(key=lambda node: -max(usage.share(node, each) for each in resources))
        groups.sort(key=lambda group: -max(usage.share(group, each) for each in resources))
    if output == "json":
        grouped = {"groups": groups} if group_by else {}
        print_json(msgspec.to_builtins(answer) | {"total": total} | grouped)
        return
    warn_if_stale(answer.stale, answer.as_of)
    warn_if_truncated(answer.items)
    if not answer.items:
        print("No node matches." if selector else "The cluster has no nodes.")
        return
    print(_groups(group_by, groups, total) if group_by else _nodes(answer.items, total))
    if pods or name:
        print(f"\n{_pods(answer.items, usage.columns(total))}")


def _nodes(items: Sequence[NodeSummary], total: usage.Group) -> str:
    columns = usage.columns(total)
    rows = [
        (node.name, usage.condition(node), *_cells(node, columns), usage.taints(node) or "-")
        for node in items
    ]
    if len(items) > 1:
        rows.append((total.name, f"{total.nodes} nodes", *_cells(total, columns), ""))
    return table(("NAME", "STATUS", *_titles(columns), "TAINTS"), rows)


def _groups(label: str, groups: Sequence[usage.Group], total: usage.Group) -> str:
    columns = usage.columns(total)
    rows = [(each.name, each.nodes, *_cells(each, columns)) for each in (*groups, total)]
    return table((plain(label), "NODES", *_titles(columns)), rows)


def _pods(items: Sequence[NodeSummary], resources: Sequence[str]) -> str:
    columns = [name for name in resources if name != "pods" and not name.startswith(IMPLICIT)]
    rows = [
        (
            node.name,
            f"{pod.namespace}/{pod.name}",
            pod.phase + ("" if pod.counted else " (not counted)"),
            *(amount(name, pod.request[name]) if name in pod.request else "-" for name in columns),
        )
        for node in items
        for pod in node.pods or ()
    ]
    return table(("NODE", "POD", "PHASE", *_titles(columns)), rows) if rows else "No pods."


def _titles(columns: Sequence[str]) -> list[str]:
    return [plain(title) for title in usage.titles(columns).values()]


def _cells(row: NodeSummary | usage.Group, columns: Sequence[str]) -> list[str]:
    cells = []
    for name in columns:
        requested, allocatable = usage.use_of(row, name)
        percent = f" ({requested * 100 // allocatable}%)" if allocatable else ""
        both = f"{amount(name, requested)}/{amount(name, allocatable)}"
        if devices := usage.devices_of(row, name):
            percent = f" ({devices.free} free)"
        cells.append(both + percent if allocatable or requested else "-")
    return cells
