"""Names what may change a pod's count, and that no other rule covers."""

from schedbus.scheduling.framework import Rule
from schedbus.scheduling.pod_set import PodSet


class Unmodelled(Rule):
    def applies_to(self, pod_set: PodSet) -> bool:
        scheduler = pod_set.spec.scheduler_name
        if scheduler not in ("", "default-scheduler", "volcano"):
            self.cycle.ignored.add(f"rules of the scheduler {scheduler[:253]}")
        return False
