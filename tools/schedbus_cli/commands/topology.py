"""`schedbus topology`."""

from collections.abc import Iterator, Sequence
from typing import Annotated

import typer

from schedbus.client import Client
from schedbus.model.relevance import other_mode
from schedbus.model.zones import Fingerprint, NodeTopology, ZoneAmounts
from schedbus.runtime.settings import Settings
from schedbus_cli.options import AllowStale, Output, Selector, new_app, with_settings
from schedbus_cli.output import (
    ago,
    amount,
    plain,
    print_json,
    table,
    warn_if_stale,
    warn_if_truncated,
)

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
    name: Annotated[str, typer.Argument(help="One node, in detail.", show_default=False)] = "",
    selector: Selector = "",
    allow_stale: AllowStale = False,
    output: Output = "table",
) -> None:
    """Show each node's NUMA zones, and whether they reflect the pods that run there."""
    async with Client(settings) as client:
        answer = await client.topology(name, selector=selector, allow_stale=allow_stale)
    if output == "json":
        print_json(answer)
        return
    warn_if_stale(answer.stale, answer.as_of)
    warn_if_truncated(answer.items)
    if not answer.items:
        print(f"No {'matching ' if selector else ''}node has a NodeResourceTopology.")
    else:
        print(detail(answer.items[0]) if name else overview(answer.items))


def overview(items: Sequence[NodeTopology]) -> str:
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
    return "\n".join([table(header, rows), *(["", *notes] if notes else [])])


def detail(item: NodeTopology) -> str:
    found = item.fingerprint
    facts = {
        "Name": item.name,
        "Policy": item.policy,
        "Scope": item.scope,
        "Last sync": ago(item.last_sync),
        "Fingerprint": f"{found.state}: {_MEANINGS[found.state]}",
        "  Reported": found.reported or "-",
        "  Computed": f"{found.computed} (method {found.method}, {found.informer_mode} mode)",
    }
    lines = [f"{title + ':':14}{plain(text)}" for title, text in facts.items()]
    if found.state == "mismatch":
        lines += [f"  Advice:     {text}" for text in _advice(found)]
        lines.append(f"  Pods hashed:{'' if found.pods else ' none'}")
        lines += [f"    {plain(pod)}" for pod in found.pods]
    return "\n".join([*lines, "", _zones(item.zones)])


def _zones(zones: Sequence[ZoneAmounts]) -> str:
    rows = []
    for zone in zones:
        sides = (zone.available, zone.allocatable, zone.capacity)
        for name in sorted(set().union(*sides)) or ["-"]:
            cells = (amount(name, side[name]) if name in side else "-" for side in sides)
            rows.append((zone.name, zone.type, name, *cells))
    header = ("ZONE", "TYPE", "RESOURCE", "AVAILABLE", "ALLOCATABLE", "CAPACITY")
    return table(header, rows) if rows else "No zones."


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
