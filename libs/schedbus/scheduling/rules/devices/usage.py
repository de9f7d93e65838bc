"""Who has which devices, and how many of each class are left."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from schedbus.kinds.devices import DEVICECLASS, DEVICETAINTRULE, RESOURCECLAIM, RESOURCESLICE
from schedbus.model.devices import IMPLICIT, DeviceCount
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.rules.devices.demand import expressions
from schedbus.scheduling.rules.devices.evictions import Evictions
from schedbus.scheduling.rules.devices.extended import classes_by_resource, oldest_first
from schedbus.scheduling.rules.devices.offers import consumed
from schedbus.scheduling.rules.devices.pools import Account, Pool, PoolDevice
from schedbus.scheduling.rules.devices.selectors import NotModelledError, verdict_of
from schedbus.scheduling.rules.devices.taints import TaintRules, taint_rules
from schedbus.scheduling.state.cluster import ClusterState
from schedbus.scheduling.state.nodes import INT64_MAX

DEVICE_KINDS = (RESOURCESLICE, RESOURCECLAIM, DEVICECLASS, DEVICETAINTRULE)
"""What `device_usage` reads."""


class Holding(NamedTuple):
    claim: str
    pods: tuple[str, ...]
    """The keys of the pods for which the claim is reserved."""
    devices: int
    """A share of a device counts as one."""


class ClassUsage(NamedTuple):
    amount: DeviceCount
    holdings: tuple[Holding, ...]


class _Class(NamedTuple):
    selectors: tuple[str, ...]
    extended_resource: str


def device_usage(
    state: ClusterState, nodes: Iterable[str] | None = None, budget: Budget | None = None
) -> dict[str, dict[str, ClassUsage]]:
    """By node and class, for these nodes or all. Pools that several nodes see are under "".

    A device counts in every class that selects it. A class whose selectors cannot be run has none.
    """
    budget = budget or Budget(INT64_MAX)
    table = Evictions(state, budget).table
    specs = oldest_first(state.objects(DEVICECLASS).values())
    backed = classes_by_resource(specs).items()
    resources = {name: resource for resource, name in backed if not resource.startswith(IMPLICIT)}
    classes = {n: _Class(expressions(specs[n].selectors), resources.get(n, "")) for n in specs}
    rules = taint_rules(state, budget, set())
    found: dict[str, dict[str, ClassUsage]] = {}
    for node in table.by_node if nodes is None else nodes:
        for pool in table.pools_of(node):
            budget.spend(3 + len(classes))
            count = partial(_usage_of, pool, classes, rules, budget)
            for name, usage in pool.derived("usage", (classes, rules), count).items():
                if other := found.setdefault(node, {}).get(name):
                    usage = ClassUsage(other.amount + usage.amount, other.holdings + usage.holdings)
                found[node][name] = usage
    return found


def _usage_of(
    pool: Pool, classes: Mapping[str, _Class], rules: TaintRules, budget: Budget
) -> dict[str, ClassUsage]:
    budget.spend(len(pool.devices) * (5 + 3 * len(classes)))
    used = {each.account for each in pool.devices if not each.is_untouched(pool.left)}
    free = {e.account for e in pool.devices if _is_open(pool, e) and not rules.taints_of(e, budget)}
    return {
        name: ClassUsage(
            DeviceCount(len(members), len(members & used), len(members & free), resource),
            tuple(_holdings(pool, members)),
        )
        for name, (selectors, resource) in sorted(classes.items())
        if (members := _members(pool, selectors, budget))
    }


def _members(pool: Pool, selectors: tuple[str, ...], budget: Budget) -> set[Account]:
    try:
        return {
            each.account
            for each in pool.devices
            if verdict_of(selectors, each.driver, each.spec, budget) is True
        }
    except NotModelledError:
        return set()


def _is_open(pool: Pool, device: PoolDevice) -> bool:
    """Whether it could be had, or the least share of it."""
    left = pool.left
    if pool.fault or not left[device.account]:
        return False
    if device.is_untouched(left):
        return all(left[account] >= amount for account, amount in device.counters)
    return all(
        left[device.account._replace(capacity=name)] >= (consumed(capacity, 1) or 0)
        for name, capacity in device.spec.capacity.items()
    )


def _holdings(pool: Pool, members: set[Account]) -> Iterator[Holding]:
    for claim in sorted(pool.claims, key=lambda each: each.key):
        held = (Account((each.driver, each.pool), each.device) for each in claim.held)
        if devices := sum(each in members for each in held):
            yield Holding(claim.key, tuple(claim.pods), devices)
