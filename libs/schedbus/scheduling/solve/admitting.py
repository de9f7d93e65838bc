"""From components to the pods that the scheduler would be given."""

from collections.abc import Sequence

from schedbus.model.estimates import Component
from schedbus.scheduling.framework import AdmissionPlugin, QueuePlugin
from schedbus.scheduling.pod_set import PodSet


def admit(
    components: Sequence[Component], admission: Sequence[AdmissionPlugin], *, partial: bool = False
) -> list[PodSet]:
    pod_sets = [PodSet.of(each, partial=partial) for each in components]
    for at, pod_set in enumerate(pod_sets):
        for plugin in () if pod_set.is_final else admission:
            pod_sets[at] = plugin.admit(pod_sets[at])
            if pod_sets[at].refusal:
                break
    for system in () if partial else queues_among(admission):
        pod_sets = list(system.assign(pod_sets))
    return pod_sets


def queues_among(admission: Sequence[AdmissionPlugin]) -> list[QueuePlugin]:
    return [each for each in admission if isinstance(each, QueuePlugin)]
