"""The most that each queue may hold: its capability, less what others are guaranteed."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from schedbus.model.quantity import Amounts
from schedbus.model.volcano import ROOT_QUEUE, Queue
from schedbus.scheduling.queues.volcano.ledger import counted


@dataclass(frozen=True)
class Tree:
    limits: Mapping[str, Amounts]
    """By queue. A resource that is left out is unlimited."""
    parents: Mapping[str, str] = field(default_factory=dict)
    fault: str = ""
    """Why Volcano schedules nothing, in any queue."""

    def path(self, queue: str) -> list[str]:
        """The queue and its ancestors."""
        path = [queue]
        while path[-1] in self.parents:
            path.append(self.parents[path[-1]])
        return path


def capability(queue: Queue) -> Amounts:
    stated = counted(queue.spec.capability)
    return {name: n for name, n in stated.items() if n or name not in ("cpu", "memory")}


def guarantee(queue: Queue) -> Amounts:
    return counted(queue.spec.guarantee.resource)


def flat(queues: Mapping[str, Queue], total: Amounts) -> Tree:
    return Tree(_share_out(total, list(queues.values())))


def hierarchy(queues: Mapping[str, Queue], with_groups: Mapping[str, object]) -> Tree:
    parents = {n: each.spec.parent or ROOT_QUEUE for n, each in queues.items() if n != ROOT_QUEUE}
    children: dict[str, list[Queue]] = defaultdict(list)
    for name, parent in sorted(parents.items()):
        if parent != ROOT_QUEUE and parent not in queues:
            return Tree({}, fault=f"the parent {parent[:253]} of the queue {name} does not exist")
        if parent in with_groups:
            return Tree({}, fault=f"the queue {parent} has both PodGroups and child queues")
        children[parent].append(queues[name])
    limits = {ROOT_QUEUE: capability(queues[ROOT_QUEUE]) if ROOT_QUEUE in queues else {}}
    reached = [ROOT_QUEUE]
    for parent in reached:
        limits |= _share_out(limits[parent], children[parent])
        reached += (each.key for each in children[parent])
    if unreached := queues.keys() - limits.keys():
        return Tree({}, fault=f"the parents of the queue {min(unreached)} form a cycle")
    return Tree(limits, parents)


def _share_out(whole: Amounts, siblings: list[Queue]) -> dict[str, Amounts]:
    guaranteed: Counter[str] = Counter()
    for queue in siblings:
        guaranteed.update(guarantee(queue))
    limits = {}
    for queue in siblings:
        own, most = guarantee(queue), capability(queue)
        spare = {name: max(n - guaranteed[name], 0) + own.get(name, 0) for name, n in whole.items()}
        limits[queue.key] = most | {name: min(n, most.get(name, n)) for name, n in spare.items()}
    return limits
