"""Which nodes to show, in which groups and order. No I/O."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from schedbus.model.answers import NodeSummary
from schedbus.model.labels import parse_selector, selects
from schedbus.model.qos import is_gpu
from schedbus_cli import usage
from schedbus_cli.usage import Group

Row = NodeSummary | Group
R = TypeVar("R", NodeSummary, Group)

FOLD_ABOVE = 100


@dataclass(frozen=True)
class Choice:
    """What the user asked to see."""

    selector: str = ""
    search: str = ""
    group_by: str = ""
    namespace: str = ""
    """Of the lower pane."""
    sort: str = "name"
    reverse: bool = False
    toggled: frozenset[str] = frozenset()
    """The groups that the user has folded or unfolded."""


@dataclass(frozen=True)
class Fleet:
    total: Group
    resources: list[str]
    """Those of every node, so that a search does not move the columns."""
    rows: list[Row] = field(default_factory=list)
    folded: frozenset[str] = frozenset()


def matcher(search: str) -> Callable[[NodeSummary], bool]:
    """A label selector if it looks like one, or else words to find in a name or a status."""
    if any(sign in search for sign in "=!("):
        selector = parse_selector(search)
        return lambda node: selects(selector, node.labels)
    words = search.lower().split()
    return lambda node: all(
        word in node.name.lower() or word in usage.condition(node).lower().split(",")
        for word in words
    )


def arrange(nodes: Iterable[NodeSummary], choice: Choice) -> Fleet:
    selector, matches = parse_selector(choice.selector), matcher(choice.search)
    ours = [node for node in nodes if not choice.selector or selects(selector, node.labels)]
    everything = usage.add_up("TOTAL", ours)
    resources = usage.columns(everything)
    resources.sort(key=lambda name: name not in usage.BASIC and not is_gpu(name))
    shown = _ordered([node for node in ours if matches(node)] if choice.search else ours, choice)
    total = usage.add_up("TOTAL", shown) if choice.search else everything
    if not choice.group_by:
        return Fleet(total, resources, list(shown))
    members: dict[str, list[NodeSummary]] = {}
    for node in shown:
        members.setdefault(node.labels.get(choice.group_by, usage.NO_VALUE), []).append(node)
    folded = frozenset(
        name for name in members if (len(ours) > FOLD_ABOVE) != (name in choice.toggled)
    )
    rows: list[Row] = []
    for group in _ordered([usage.add_up(*each) for each in members.items()], choice):
        rows += [group] if group.name in folded else [group, *members[group.name]]
    return Fleet(total, resources, rows, folded)


def _ordered(rows: Sequence[R], choice: Choice) -> list[R]:
    if choice.sort == "name":
        return sorted(rows, key=lambda row: row.name, reverse=choice.reverse)

    def key(row: R) -> tuple[bool, float, str]:
        share = usage.share(row, choice.sort)
        # Those with none of it come last either way: they are not the emptiest.
        return share < 0, share if choice.reverse else -share, row.name

    return sorted(rows, key=key)
