"""Gives a pod the priority of its class, or of the global default."""

from schedbus.kinds.admission import PDB, PRIORITYCLASS
from schedbus.model.admission import PriorityClass
from schedbus.model.pod import PREEMPT
from schedbus.scheduling.framework import AdmissionPlugin
from schedbus.scheduling.pod_set import PodSet


class Priority(AdmissionPlugin):
    kinds = (PRIORITYCLASS, PDB)
    """Preemption, which a priority brings with it, reads the budgets."""

    def admit(self, pod_set: PodSet) -> PodSet:
        if not self.cycle.require(PRIORITYCLASS):
            return pod_set
        spec, classes = pod_set.spec, self.cycle.objects(PRIORITYCLASS)
        if name := spec.priority_class_name:
            if (chosen := classes.get(name)) is None:
                return pod_set.refused("PriorityClass", name, "there is no such class")
        else:
            defaults = (each for each in classes.values() if each.global_default)
            chosen = min(defaults, key=lambda each: (each.value, each.key), default=PriorityClass())
        policy = chosen.preemption_policy or PREEMPT
        if spec.priority not in (None, chosen.value):
            complaint = f"the pod states priority {spec.priority}, and it gives {chosen.value}"
            return pod_set.refused("PriorityClass", chosen.key, complaint)
        if spec.preemption_policy not in ("", policy):
            complaint = f"the pod states another preemptionPolicy than its {policy}"
            return pod_set.refused("PriorityClass", chosen.key, complaint)
        return pod_set.changed(
            priority=chosen.value, priority_class_name=chosen.key, preemption_policy=policy
        )
