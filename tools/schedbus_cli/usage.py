"""How full nodes are: sums, groups and orders, for `nodes` and `top`. No I/O."""

from collections import Counter
from collections.abc import Iterable, Sequence

from schedbus.model.answers import NodeSummary
from schedbus.model.devices import IMPLICIT, DeviceCount, DeviceCounts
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
    devices: DeviceCounts


def add_up(name: str, nodes: Sequence[NodeSummary]) -> Group:
    allocatable: Counter[str] = Counter()
    requested: Counter[str] = Counter()
    devices: DeviceCounts = {}
    for node in nodes:
        allocatable.update(node.allocatable)
        requested.update(_requested(node))
        for each, count in (node.devices or {}).items():
            devices[each] = devices.get(each, DeviceCount()) + count
    return Group(
        name=name,
        nodes=len(nodes),
        allocatable=dict(allocatable),
        requested=dict(requested),
        devices=devices,
    )


def _requested(row: NodeSummary | Group) -> Amounts:
    """An extended resource that the node meets with devices is counted once, by their class."""
    if not row.devices:
        return row.requested
    backed = {each.extended_resource for each in row.devices.values()}
    return {
        n: amount
        for n, amount in row.requested.items()
        if row.allocatable.get(n) or n not in backed
    }


def devices_of(row: NodeSummary | Group, resource: str) -> DeviceCount | None:
    """If the column is a DeviceClass's."""
    is_class = row.devices and resource.startswith(IMPLICIT)
    return (row.devices or {}).get(resource.removeprefix(IMPLICIT)) if is_class else None


def use_of(row: NodeSummary | Group, resource: str) -> tuple[int, int]:
    """How much is taken, and how much there is."""
    if devices := devices_of(row, resource):
        return devices.used, devices.total
    return _requested(row).get(resource, 0), row.allocatable.get(resource, 0)


def group_by(label: str, nodes: Iterable[NodeSummary]) -> list[Group]:
    members: dict[str, list[NodeSummary]] = {}
    for node in nodes:
        members.setdefault(node.labels.get(label, NO_VALUE), []).append(node)
    return [add_up(value, members[value]) for value in sorted(members)]


def columns(total: Group) -> list[str]:
    """The basic resources, the extended ones that some node has or some pod wants, and classes."""
    names = {name for side in (total.allocatable, total.requested) for name in side if side[name]}
    extended = sorted(name for name in names if "/" in name or name.startswith("hugepages-"))
    # One pod can name thousands. Those that some node has go first.
    shown = sorted(extended, key=lambda name: not total.allocatable.get(name))[:_MOST_EXTENDED]
    return list(dict.fromkeys([*BASIC, *sorted(shown), *_classes(total)[:_MOST_EXTENDED]]))


def _classes(total: Group) -> list[str]:
    return [IMPLICIT + name for name in sorted(total.devices)]


def share(row: NodeSummary | Group, resource: str) -> float:
    """How much of a resource is requested. Below zero where there is none of it."""
    requested, allocatable = use_of(row, resource)
    return requested / allocatable if allocatable else float("inf") if requested else -1


def titles(resources: Sequence[str]) -> dict[str, str]:
    """Headings, such as GPU. Only resources that would share one keep their whole names."""
    short = {name: name.rpartition("/")[2].upper() for name in resources}
    uses = Counter(short.values())
    return {name: title if uses[title] == 1 else name for name, title in short.items()}


def sort_resources(by: str, total: Group) -> list[str]:
    """By a whole name, or all that a short one fits: `gpu` is nvidia.com/gpu and gpu.nvidia.com."""
    known = sorted({*BASIC, *total.allocatable, *total.requested, *_classes(total)})
    matching = [name for name in known if by in _short_names(name)]
    if by not in known and not matching:
        names = ", ".join(name.removeprefix(IMPLICIT) for name in known)
        raise InputError(f"--sort: {by[:80]!r} is not one of name, {names}")
    return [by] if by in known else matching


def _short_names(resource: str) -> set[str]:
    last = resource.rpartition("/")[2]
    return {last, last.partition(".")[0]} if resource.startswith(IMPLICIT) else {last}


def condition(node: NodeSummary) -> str:
    return ("Ready" if node.ready else "NotReady") + (",Cordoned" if node.unschedulable else "")


def taints(node: NodeSummary) -> str:
    spelled = (f"{t.key}{'=' if t.value else ''}{t.value}:{t.effect}" for t in node.taints)
    return ",".join(spelled)
