"""`schedbus nodes`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

import msgspec
import typer

from schedbus.client import Client
from schedbus.model.answers import Listing, NodeSummary
from schedbus.model.errors import InputError
from schedbus.runtime.settings import Settings
from schedbus_cli import node_tables, usage
from schedbus_cli.clusters import ask_every_cluster, each_named
from schedbus_cli.display import Display
from schedbus_cli.options import AllowStale, Selector, new_app, with_settings
from schedbus_cli.output import staleness, truncation
from schedbus_cli.pages import Page, Table

app = new_app()


@app.command()
@with_settings("bus")
async def nodes(
    settings: Settings,
    display: Display,
    name: Annotated[
        list[str] | None, typer.Argument(help="These nodes, with their pods.", show_default=False)
    ] = None,
    selector: Selector = "",
    group_by: Annotated[str, typer.Option(metavar="LABEL", help="Add up by this label.")] = "",
    sort: Annotated[
        str, typer.Option(metavar="BY", help="name, a resource or a class: the fullest first.")
    ] = "name",
    pods: Annotated[bool, typer.Option("--pods", help="List each node's pods.")] = False,
    all_clusters: Annotated[
        bool, typer.Option("--all-clusters", help="List every cluster on the bus.")
    ] = False,
    allow_stale: AllowStale = False,
) -> None:
    """Show what each node's pods request, out of what it can allocate."""
    if name and all_clusters:
        raise InputError("a node's name is one cluster's; with --all-clusters, choose with -l")
    layout = _Layout(display, group_by, sort, pods or bool(name), bool(selector), all_clusters)

    async def ask(client: Client) -> Listing[NodeSummary]:
        return await each_named(
            name,
            lambda one: client.nodes(
                one, selector=selector, pods=layout.pods, allow_stale=allow_stale
            ),
        )

    async def page() -> Page:
        if all_clusters:
            return layout.page(*await ask_every_cluster(settings, ask))
        return layout.page({settings.cluster_name: await ask(client)}, {})

    async with Client(settings) as client:
        await display.show(page)


@dataclass
class _Layout:
    display: Display
    group_by: str
    sort: str
    pods: bool
    chosen: bool
    all_clusters: bool

    def page(self, answers: Mapping[str, Listing[NodeSummary]], missing: dict[str, str]) -> Page:
        placed = [(cluster, node) for cluster, each in answers.items() for node in each.items]
        items = [node for _, node in placed]
        total = usage.add_up("TOTAL", items)
        groups = usage.group_by(self.group_by, items) if self.group_by else []
        if self.sort != "name":
            resources = usage.sort_resources(self.sort, total)

            def emptiness(row: NodeSummary | usage.Group) -> float:
                return -max(usage.share(row, each) for each in resources)

            placed.sort(key=lambda each: emptiness(each[1]))
            groups.sort(key=emptiness)
            for each in answers.values():
                each.items.sort(key=emptiness)
        data: dict[str, object] = {"clusters": list(answers.values()), "unanswered": missing}
        if not self.all_clusters:
            data = msgspec.to_builtins(answers[next(iter(answers))])
        warnings = [line for each in answers.values() for line in staleness(each.stale, each.as_of)]
        warnings += [f"This lacks cluster {name}: {why}" for name, why in missing.items()]
        return Page(
            data=data | {"total": total} | ({"groups": groups} if self.group_by else {}),
            cluster=", ".join(answers),
            parts=self._parts(placed, groups, total),
            sheet=self._sheet(placed, groups, total),
            warnings=[*warnings, *truncation(items)],
        )

    def _parts(
        self, placed: list[node_tables.Placed], groups: list[usage.Group], total: usage.Group
    ) -> list[Table | str]:
        if not placed:
            return ["No node matches." if self.chosen else "The cluster has no nodes."]
        totals = not self.display.no_headers
        if self.group_by:
            first = node_tables.groups(self.group_by, [*groups, *[total] * totals], total)
        else:
            first = self._own(
                node_tables.nodes(placed, total, wide=self.display.wide, totals=totals)
            )
        if not self.pods:
            return [first]
        pods = self._own(node_tables.pods(placed, total))
        return [first, pods if pods.rows else "No pods."]

    def _sheet(
        self, placed: list[node_tables.Placed], groups: list[usage.Group], total: usage.Group
    ) -> Table | None:
        if self.display.output != "csv":
            return None
        if self.pods:
            return self._own(node_tables.pods(placed, total, exact=True))
        if self.group_by:
            return node_tables.group_sheet(self.group_by, groups, total)
        return self._own(node_tables.node_sheet(placed, total))

    def _own(self, table: Table) -> Table:
        return table if self.all_clusters else table.without_first()
