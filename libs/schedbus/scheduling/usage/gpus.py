"""How many GPUs are held and free, and how scattered the free ones are."""

from collections.abc import Iterator, Mapping

import numpy as np

from schedbus.kinds import NODE, POD
from schedbus.kinds.devices import RESOURCESLICE
from schedbus.model.devices import IMPLICIT
from schedbus.model.qos import is_gpu
from schedbus.model.summaries import is_ready
from schedbus.model.usage import GpuSupply
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.rules.devices.usage import DEVICE_KINDS, ClassUsage, device_usage
from schedbus.scheduling.solve.report import total_and_most
from schedbus.scheduling.state.nodes import Ints, Mask
from schedbus.scheduling.state.resources import ResourceTable

Devices = Mapping[str, Mapping[str, ClassUsage]]
"""By node and class."""

POD_SIZES = (1, 2, 4, 8)
_MOST_SORTS = 16
_CRUMBS = {"cpu": 100, "memory": 128 * 2**20, "pods": 1}
"""A node is seldom full to the last unit. With less than this left, it has none."""


def devices_of(cycle: CycleState) -> Devices:
    if not cycle.require(RESOURCESLICE) or not cycle.objects(RESOURCESLICE):
        return {}
    return device_usage(cycle.state, budget=cycle.budget) if cycle.require(*DEVICE_KINDS) else {}


def gpu_supplies(cycle: CycleState, devices: Devices) -> list[GpuSupply]:
    cycle.require(POD, NODE)
    table, size = cycle.state.table(ResourceTable), len(cycle.index)
    if not (sorts := sorted(_sorts(cycle, devices), key=lambda each: each[0])[:_MOST_SORTS]):
        return []
    cycle.budget.spend(size + len(sorts) * size // 10)
    is_open = _open_nodes(cycle)
    is_full = np.logical_or.reduce(
        [table.free.get(name, np.zeros(size)) < least for name, least in _CRUMBS.items()]
    )
    supplies = []
    for resource, totals, used, unused in sorts:
        free, stranded = unused * (is_open & ~is_full), _sum(unused * (is_open & is_full))
        # A shared device can be in use and open to more. It counts as held.
        total, held = _sum(totals), _sum(used)
        supplies.append(
            GpuSupply(
                resource=resource,
                total=total,
                held=held,
                free=_sum(free),
                stranded=stranded,
                unavailable=total - held - _sum(free) - stranded,
                fits={each: _sum(free // each) for each in POD_SIZES},
            )
        )
    return supplies


def _sorts(cycle: CycleState, devices: Devices) -> Iterator[tuple[str, Ints, Ints, Ints]]:
    """Each with what every row has, has in use, and could still give."""
    table, rows = cycle.state.table(ResourceTable), cycle.index.rows
    for name, totals in table.allocatable.items():
        if is_gpu(name) and totals.any():
            unused = table.free[name].clip(0, totals)
            yield name, totals, totals - unused, unused
    by_class: dict[str, Ints] = {}
    for node, classes in devices.items():
        for name, (count, _) in classes.items() if node in rows else ():
            if is_gpu(IMPLICIT + name) or is_gpu(count.extended_resource):
                if name not in by_class:
                    by_class[name] = np.zeros((3, len(rows)), np.int64)
                free = min(count.free, count.total - count.used)
                by_class[name][:, rows[node]] = count.total, count.used, free
    for name, (totals, used, unused) in by_class.items():
        yield IMPLICIT + name, totals, used, unused


def _open_nodes(cycle: CycleState) -> Mask:
    nodes = map(cycle.objects(NODE).__getitem__, cycle.index.names)
    return np.array([is_ready(each) and not each.spec.unschedulable for each in nodes])


def _sum(amounts: Ints) -> int:
    return total_and_most(amounts)[0]
