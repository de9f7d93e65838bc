"""What a pod's claims are charged, and where a quota on them is not sure."""

from collections import Counter

from schedbus.kinds import RESOURCEQUOTA
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.pod_set import PodSet
from schedbus.scheduling.rules.devices.demand import DEVICES_OF_CLASS
from schedbus.scheduling.rules.devices.extended import classes_by_resource, classes_for
from schedbus.scheduling.rules.devices.plan import Plan

ON_SOME_NODES = "a quota on devices applies only on the nodes that do not list the resource"
AS_RESOURCE = "whether claims count against a quota on their extended resource varies by version"


def pod_charge(cycle: CycleState, pod_set: PodSet, plan: Plan) -> Counter[str]:
    quotas = cycle.objects(RESOURCEQUOTA).find("namespace", pod_set.namespace)
    if not (lines := {line for each in quotas for line in each.status.hard}):
        return Counter()
    charge, more, rows = plan.claims.charge, plan.claims.extended_charge, plan.is_claimed_on()
    if any(
        f"requests.{resource}" in lines and name + DEVICES_OF_CLASS in charge
        for resource, name in classes_by_resource(classes_for(cycle, pod_set)).items()
    ):
        cycle.doubts.add(AS_RESOURCE)
    if rows.all():
        return charge + more
    if rows.any() and lines & more.keys():
        cycle.doubts.add(ON_SOME_NODES)
    return charge
