"""How full nodes are: sums, groups and orders, for `nodes` and `top`. No I/O."""

from collections import Counter
from collections.abc import Iterable, Sequence

from schedbus.model.answers import NodeSummary
from schedbus.model.errors import InputError
from schedbus.model.events import Message
from schedbus.model.quantity import Amounts

BASIC = ("cpu", "memory", "pods")
NO_VALUE = "<none>"
_MOST_EXTENDED = 64


class Group(Message, kw_only=True):
    name: str
    nodes: int
    allocatable: Amounts
    requested: Amounts


def add_up(name: str, nodes: Sequence[NodeSummary]) -> Group:
    allocatable: Counter[str] = Counter()
    requested: Counter[str] = Counter()
    for node in nodes:
        allocatable.update(node.allocatable)
        requested.update(node.requested)
    return Group(
        name=name, nodes=len(nodes), allocatable=dict(allocatable), requested=dict(requested)
    )


def group_by(label: str, nodes: Iterable[NodeSummary]) -> list[Group]:
    members: dict[str, list[NodeSummary]] = {}
    for node in nodes:
        members.setdefault(node.labels.get(label, NO_VALUE), []).append(node)
    return [add_up(value, members[value]) for value in sorted(members)]


def columns(total: Group) -> list[str]:
    """The basic resources, and then the extended ones that some node has or some pod wants."""
    names = {name for side in (total.allocatable, total.requested) for name in side if side[name]}
    extended = sorted(name for name in names if "/" in name or name.startswith("hugepages-"))
    # One pod can name thousands. Those that some node has go first.
    shown = sorted(extended, key=lambda name: not total.allocatable.get(name))[:_MOST_EXTENDED]
    return [*BASIC, *sorted(shown)]


def share(row: NodeSummary | Group, resource: str) -> float:
    """How much of a resource is requested. Below zero where there is none of it."""
    allocatable, requested = row.allocatable.get(resource, 0), row.requested.get(resource, 0)
    return requested / allocatable if allocatable else float("inf") if requested else -1


def titles(resources: Sequence[str]) -> dict[str, str]:
    """Headings, such as GPU. Only resources that would share one keep their whole names."""
    short = {name: name.rpartition("/")[2].upper() for name in resources}
    uses = Counter(short.values())
    return {name: title if uses[title] == 1 else name for name, title in short.items()}


def sort_resource(by: str, total: Group) -> str:
    """A resource by its whole name, or by the part after the slash, such as `gpu`."""
    known = sorted({*BASIC, *total.allocatable, *total.requested})
    matching = [name for name in known if by in (name, name.rpartition("/")[2])]
    if not matching:
        raise InputError(f"--sort: {by[:80]!r} is not one of name, {', '.join(known)}")
    return by if by in matching else matching[0]


def condition(node: NodeSummary) -> str:
    return ("Ready" if node.ready else "NotReady") + (",Cordoned" if node.unschedulable else "")


def taints(node: NodeSummary) -> str:
    spelled = (f"{t.key}{'=' if t.value else ''}{t.value}:{t.effect}" for t in node.taints)
    return ",".join(spelled)
