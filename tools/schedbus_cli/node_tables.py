"""Nodes and their pods as tables. No I/O."""

from collections.abc import Sequence

from schedbus.model.answers import NodeSummary
from schedbus.model.devices import IMPLICIT
from schedbus_cli import usage
from schedbus_cli.output import amount, plain
from schedbus_cli.pages import Table

Placed = tuple[str, NodeSummary]
"""A node, after its cluster's name."""


def nodes(items: Sequence[Placed], total: usage.Group, *, wide: bool, totals: bool) -> Table:
    columns = usage.columns(total)
    rows = [
        (
            cluster,
            node.name,
            usage.condition(node),
            *_cells(node, columns),
            usage.taints(node) or "-",
            *[_labels(node) or "-"] * wide,
        )
        for cluster, node in items
    ]
    if totals and len(items) > 1:
        sums = _cells(total, columns)
        rows.append(("*", total.name, f"{total.nodes} nodes", *sums, *[""] * (1 + wide)))
    header = ("CLUSTER", "NAME", "STATUS", *_titles(columns), "TAINTS", *["LABELS"] * wide)
    return Table(header, rows, keys=2)


def groups(label: str, items: Sequence[usage.Group], total: usage.Group) -> Table:
    columns = usage.columns(total)
    rows = [(each.name, each.nodes, *_cells(each, columns)) for each in items]
    return Table((plain(label), "NODES", *_titles(columns)), rows)


def pods(items: Sequence[Placed], total: usage.Group, *, exact: bool = False) -> Table:
    columns = [n for n in usage.columns(total) if n != "pods" and not n.startswith(IMPLICIT)]
    rows = [
        (
            cluster,
            node.name,
            f"{pod.namespace}/{pod.name}",
            pod.phase + ("" if pod.counted else " (not counted)"),
            *(
                pod.request.get(n)
                if exact
                else amount(n, pod.request[n])
                if n in pod.request
                else "-"
                for n in columns
            ),
        )
        for cluster, node in items
        for pod in node.pods or ()
    ]
    titles = columns if exact else _titles(columns)
    return Table(("CLUSTER", "NODE", "POD", "PHASE", *titles), rows, keys=3)


def node_sheet(items: Sequence[Placed], total: usage.Group) -> Table:
    columns = usage.columns(total)
    rows = [
        (cluster, node.name, usage.condition(node), *_exact(node, columns), usage.taints(node))
        for cluster, node in items
    ]
    return Table(("CLUSTER", "NAME", "STATUS", *_exact_titles(columns), "TAINTS"), rows)


def group_sheet(label: str, items: Sequence[usage.Group], total: usage.Group) -> Table:
    columns = usage.columns(total)
    rows = [(each.name, each.nodes, *_exact(each, columns)) for each in items]
    return Table((label, "NODES", *_exact_titles(columns)), rows)


def _labels(node: NodeSummary) -> str:
    return ",".join(f"{key}={value}" for key, value in sorted(node.labels.items()))


def _titles(columns: Sequence[str]) -> list[str]:
    return [plain(title) for title in usage.titles(columns).values()]


def _exact_titles(columns: Sequence[str]) -> list[str]:
    return [f"{name} {side}" for name in columns for side in ("requested", "allocatable")]


def _exact(row: NodeSummary | usage.Group, columns: Sequence[str]) -> list[int]:
    return [value for name in columns for value in usage.use_of(row, name)]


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
