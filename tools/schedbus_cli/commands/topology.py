"""`schedbus topology`."""

from collections.abc import Iterator, Sequence
from typing import Annotated

import typer

from schedbus.client import Client
from schedbus.model.relevance import other_mode
from schedbus.model.zones import Fingerprint, NodeTopology, ZoneAmounts
from schedbus.runtime.settings import Settings
from schedbus_cli.clusters import each_named
from schedbus_cli.display import Display
from schedbus_cli.options import AllowStale, Selector, new_app, with_settings
from schedbus_cli.output import ago, amount, plain, staleness, truncation
from schedbus_cli.pages import Page, Table

app = new_app()

_PODS_IN_A_LINE = 5
_MEANINGS = {
    "match": "its agent has seen the same pods as we have",
    "mismatch": "its agent has seen other pods than we have",
    "missing": "its agent reports no fingerprint",
    "malformed": "what its agent reports is not a fingerprint",
    "incompatible": "its agent uses another version of the fingerprint",
}


@app.command()
@with_settings("bus")
async def topology(
    settings: Settings,
    display: Display,
    name: Annotated[
        list[str] | None, typer.Argument(help="These nodes, in detail.", show_default=False)
    ] = None,
    selector: Selector = "",
    allow_stale: AllowStale = False,
) -> None:
    """Show each node's NUMA zones, and whether they reflect the pods that run there."""

    async def page() -> Page:
        answer = await each_named(
            name, lambda one: client.topology(one, selector=selector, allow_stale=allow_stale)
        )
        parts: list[Table | str]
        if not answer.items:
            parts = [f"No {'matching ' if selector else ''}node has a NodeResourceTopology."]
        elif name:
            parts = [
                part for each in answer.items for part in detail(each, timed=not display.watch)
            ]
        else:
            parts = overview(answer.items)
        return Page(
            data=answer,
            cluster=settings.cluster_name,
            parts=parts,
            sheet=_zones(answer.items, exact=True),
            warnings=[*staleness(answer.stale, answer.as_of), *truncation(answer.items)],
        )

    async with Client(settings) as client:
        await display.show(page)


def overview(items: Sequence[NodeTopology]) -> list[Table | str]:
    rows = [
        (
            item.name,
            item.policy,
            item.scope,
            len(item.zones),
            _free(item.zones, "cpu"),
            _free(item.zones, "memory"),
            item.fingerprint.state,
            ago(item.last_sync),
        )
        for item in items
    ]
    header = (
        "NAME",
        "POLICY",
        "SCOPE",
        "ZONES",
        "FREE-CPU",
        "FREE-MEMORY",
        "FINGERPRINT",
        "SYNCED",
    )
    notes = [
        plain(f"{item.name}: {note}")
        for item in items
        if item.fingerprint.state == "mismatch"
        for note in (_hashed(item.fingerprint.pods), *_advice(item.fingerprint))
    ]
    return [Table(header, rows), "\n".join(notes)]


def detail(item: NodeTopology, *, timed: bool = True) -> list[Table | str]:
    found = item.fingerprint
    facts = {
        "Name": item.name,
        "Policy": item.policy,
        "Scope": item.scope,
        "Last sync": ago(item.last_sync) if timed else str(item.last_sync or "never"),
        "Fingerprint": f"{found.state}: {_MEANINGS[found.state]}",
        "  Reported": found.reported or "-",
        "  Computed": f"{found.computed} (method {found.method}, {found.informer_mode} mode)",
    }
    lines = [f"{title + ':':14}{plain(text)}" for title, text in facts.items()]
    if found.state == "mismatch":
        lines += [f"  Advice:     {text}" for text in _advice(found)]
        lines.append(f"  Pods hashed:{'' if found.pods else ' none'}")
        lines += [f"    {plain(pod)}" for pod in found.pods]
    zones = _zones([item], exact=False).without_first()
    return ["\n".join(lines), zones if zones.rows else "No zones."]


def _zones(items: Sequence[NodeTopology], *, exact: bool) -> Table:
    rows = []
    for node, zone in ((item.name, zone) for item in items for zone in item.zones):
        sides = (zone.available, zone.allocatable, zone.capacity)
        for name in sorted(set().union(*sides)) or ["-"]:
            rounded = (amount(name, side[name]) if name in side else "-" for side in sides)
            cells = (side.get(name) for side in sides) if exact else rounded
            rows.append((node, zone.name, zone.type, name, *cells))
    header = ("NODE", "ZONE", "TYPE", "RESOURCE", "AVAILABLE", "ALLOCATABLE", "CAPACITY")
    return Table(header, rows, keys=4)


def _free(zones: Sequence[ZoneAmounts], resource: str) -> str:
    found = [zone.available[resource] for zone in zones if resource in zone.available]
    return ",".join(amount(resource, value) for value in found) or "-"


def _hashed(pods: Sequence[str]) -> str:
    more = len(pods) - _PODS_IN_A_LINE
    listed = ", ".join(pods[:_PODS_IN_A_LINE]) or "no pods"
    return f"we hashed {listed}" + (f" and {more} more" if more > 0 else "")


def _advice(found: Fingerprint) -> Iterator[str]:
    if found.other_mode_matches:
        yield f"it would match with --informer-mode {other_mode(found.informer_mode)}"
