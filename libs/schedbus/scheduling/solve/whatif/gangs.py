"""The PodGroups that evictions take below their minimum."""

from collections import Counter
from dataclasses import dataclass

from schedbus.kinds import PODGROUP
from schedbus.model.volcano import PodGroup, group_key
from schedbus.model.whatif import BrokenGang
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.pod_set import PodSet
from schedbus.scheduling.solve.whatif.evictions import Evicted


@dataclass(frozen=True)
class Gang:
    group: PodGroup
    left: int
    successors: list[PodSet]

    @property
    def needed(self) -> int:
        return (self.group.spec.min_member or 0) - self.left

    def report(self, placed: int) -> BrokenGang:
        meta = self.group.metadata
        return BrokenGang(
            namespace=meta.namespace,
            name=meta.name,
            minimum=self.left + self.needed,
            left=self.left,
            recovers=placed >= self.needed,
        )


def broken_gangs(evicted: Evicted, cycle: CycleState) -> list[Gang]:
    """The state must be without the evicted pods."""
    if not (keys := {group_key(pod.metadata) for pod in evicted.pods} - {""}):
        return []
    known = filter(None, map(cycle.objects(PODGROUP).get, sorted(keys)))
    groups = [each for each in known if (each.spec.min_member or 0) > 1]
    left: Counter[str] = Counter()
    for namespace in {each.metadata.namespace for each in groups}:
        pods = cycle.state.pods().find("namespace", namespace)
        cycle.budget.spend(len(pods))
        # Volcano counts a pod that has succeeded as in place.
        staying = (
            e for e in pods if e.status.phase != "Failed" and not e.metadata.deletion_timestamp
        )
        left.update(group_key(pod.metadata) for pod in staying)
    successors: dict[str, list[PodSet]] = {}
    for pod_set, [first, *_] in evicted.successors.items():
        successors.setdefault(group_key(first.metadata), []).append(pod_set)
    gangs = (Gang(each, left[each.key], successors.get(each.key, [])) for each in groups)
    return [each for each in gangs if each.needed > 0]
