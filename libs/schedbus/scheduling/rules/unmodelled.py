"""Names what may change a pod's count, and that no other rule covers."""

from schedbus.scheduling.framework import Rule
from schedbus.scheduling.pod_set import PodSet


class Unmodelled(Rule):
    def applies_to(self, pod_set: PodSet) -> bool:
        spec, ignored = pod_set.spec, self.cycle.ignored
        asked = (each.resources.requests for each in spec.containers + spec.init_containers)
        if not all("cpu" in each and "memory" in each for each in asked):
            ignored.add("LimitRange defaults")
        if spec.priority_class_name if spec.priority is None else spec.priority > 0:
            ignored.add("preemption")
        if spec.scheduler_name == "volcano":
            ignored.add("Volcano queues")
        elif spec.scheduler_name not in ("", "default-scheduler"):
            ignored.add(f"rules of the scheduler {spec.scheduler_name[:253]}")
        return False
