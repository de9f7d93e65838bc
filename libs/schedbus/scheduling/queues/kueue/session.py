"""Kueue's queues at one moment: which take work, and who stands in line."""

from bisect import bisect_left
from collections import defaultdict
from typing import NamedTuple

from schedbus.kinds.admission import NAMESPACE
from schedbus.kinds.kueue import CLUSTERQUEUE, COHORT, KUEUE_WORKLOAD, LOCALQUEUE, RESOURCEFLAVOR
from schedbus.model.kueue import KueueWorkload
from schedbus.model.labels import selects
from schedbus.model.meta import object_key
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.memo import cached_property
from schedbus.scheduling.queues.kueue.flavors import Assigner
from schedbus.scheduling.queues.kueue.quotas import Cell, Member, members_of
from schedbus.scheduling.queues.lines import Line

QUEUE_KINDS = (LOCALQUEUE, CLUSTERQUEUE, COHORT, RESOURCEFLAVOR)

Rank = tuple[float, float]
"""Lower goes first."""

_RUNNING = ("", "None")


class Closed(NamedTuple):
    reason: str
    remedy: str


class Session:
    def __init__(self, cycle: CycleState) -> None:
        self._cycle = cycle

    def queue_name(self, namespace: str, local_name: str) -> str:
        """The ClusterQueue's, or the LocalQueue's own if there is no such LocalQueue."""
        local = self._cycle.objects(LOCALQUEUE).get(object_key(namespace, local_name))
        return local.spec.cluster_queue if local else local_name

    def open(self, namespace: str, local_name: str) -> Assigner | Closed:
        cycle = self._cycle
        cycle.budget.spend(30)
        local = cycle.objects(LOCALQUEUE).get(key := object_key(namespace, local_name[:253]))
        if local is None:
            return Closed(f"there is no LocalQueue {key}", "Create it, or name another.")
        if (queue := cycle.objects(CLUSTERQUEUE).get(local.spec.cluster_queue)) is None:
            return Closed("there is no such ClusterQueue", f"Create it, or change {key}.")
        for title, spec in ((f"LocalQueue {key}", local.spec), ("the ClusterQueue", queue.spec)):
            if spec.stop_policy not in _RUNNING:
                return Closed(f"{title} is stopped", "Set its stopPolicy to None.")
        flavors = cycle.objects(RESOURCEFLAVOR)
        names = (each.name for group in queue.spec.resource_groups for each in group.flavors)
        if missing := next((name for name in names if name not in flavors), None):
            return Closed(f"there is no ResourceFlavor {missing}", "Create it.")
        if self.members[queue.key].is_in_a_cycle:
            return Closed("its cohorts are each other's parents", "Change a Cohort's parentName.")
        for inactive in queue.status.conditions:
            return Closed(f"it is not active ({inactive.reason})", "Its condition Active says why.")
        home = cycle.objects(NAMESPACE).get(namespace)
        selector = queue.spec.namespace_selector
        if selector is None or (home and not selects(selector, home.metadata.labels)):
            reason = f"its namespaceSelector leaves out {namespace}"
            return Closed(reason, "Label the namespace, or change the selector.")
        return Assigner(queue, self.members[queue.key], flavors)

    def line(self, queue: str, cell: Cell) -> Line:
        member, (flavor, resource) = self.members[queue], cell
        most = member.available(cell, if_idle=True)
        basis = f"in flavor {flavor}" + ", with what it may borrow" * (most > member.quota[cell])
        remedy = f"Wait for admitted work to end, or raise its nominalQuota of {resource}."
        return Line(resource, member.available(cell), most, basis, remedy)

    def ahead_of(self, queue: str, rank: Rank) -> int:
        """How many waiting workloads of a ClusterQueue go before one of this rank."""
        return bisect_left(self._lines.get(queue, []), rank)

    @cached_property
    def members(self) -> dict[str, Member]:
        queues, cohorts = self._cycle.objects(CLUSTERQUEUE), self._cycle.objects(COHORT)
        self._cycle.budget.spend((len(queues) + len(cohorts)) * (40 + len(cohorts)))
        return members_of(queues.values(), cohorts.values())

    @cached_property
    def _lines(self) -> dict[str, list[Rank]]:
        waiting, lines = self._cycle.objects(KUEUE_WORKLOAD).find("waiting", ""), defaultdict(list)
        self._cycle.budget.spend(5 * len(waiting))
        queues = self._cycle.objects(LOCALQUEUE)
        for each in waiting:
            local = queues.get(object_key(each.metadata.namespace, each.spec.queue_name))
            is_served = local is not None and local.spec.stop_policy in _RUNNING
            if local and is_served and each.spec.active and not each.status.admission:
                lines[local.spec.cluster_queue].append(rank_of(each))
        return {name: sorted(ranks) for name, ranks in lines.items()}


def rank_of(workload: KueueWorkload) -> Rank:
    created = workload.metadata.creation_timestamp
    return -(workload.spec.priority or 0), created.timestamp() if created else 0
