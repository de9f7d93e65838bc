"""Chooses among the workloads of some files."""

from collections.abc import Iterator, Sequence

from schedbus.model.errors import InputError
from schedbus.workloads.fields import listed
from schedbus.workloads.objects import Manifest


def choose(
    workloads: Sequence[Manifest], names: Sequence[str], *, together: bool
) -> dict[Manifest, set[str]]:
    """The named workloads in file order, each with its named roles. No roles means all."""
    roles: dict[Manifest, set[str]] = {}
    for name in names:
        matches = {each: role for each in workloads for role in _matches(each, name)}
        if not matches:
            titles = listed(each.title for each in workloads)
            raise InputError(f"no workload is named {name}: found {titles}")
        # `kubectl get -A` may list one name in several namespaces.
        local = [each for each in matches if each.own_namespace == each.asked_namespace != ""]
        for each in local or matches:
            roles.setdefault(each, set()).add(matches[each])
    chosen = [each for each in workloads if each in roles or not names]
    if len(chosen) > 1 and not together:
        raise InputError(
            f"{len(chosen)} workloads ({listed(each.title for each in chosen)}): "
            f"{_way_to_choose(chosen)}, or count sets with --together"
        )
    return {each: set() if "" in roles.get(each, {""}) else roles[each] for each in chosen}


def _matches(workload: Manifest, wanted: str) -> Iterator[str]:
    """If `[KIND/]NAME[:ROLE]` means this workload, the role."""
    name, _, role = wanted.lower().partition(":")
    if name in (workload.name.lower(), workload.title.lower()):
        yield role


def _way_to_choose(workloads: Sequence[Manifest]) -> str:
    if len({each.title for each in workloads}) > 1:
        return "choose one with --name KIND/NAME"
    if len({each.own_namespace for each in workloads}) > 1:
        return "choose one with --name and -n"
    return "keep one"
