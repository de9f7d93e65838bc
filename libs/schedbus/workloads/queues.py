"""Marks each pod template with the queue that its workload joins, and with its gang's minimum."""

from dataclasses import replace

from schedbus.model import kueue, volcano
from schedbus.model.estimates import Gang
from schedbus.workloads.edits import labelled
from schedbus.workloads.fields import Field
from schedbus.workloads.objects import Manifest, Objects
from schedbus.workloads.roles import Role

# Where an operator's object names the queue of the PodGroup that the operator makes.
_QUEUE_PATHS = {
    "kubeflow.org": ("spec", "runPolicy", "schedulingPolicy", "queue"),
    "sparkoperator.k8s.io": ("spec", "batchSchedulerOptions", "queue"),
    "ray.io": ("metadata", "labels", volcano.QUEUE_LABEL),
    "trainer.kubeflow.org": ("metadata", "annotations", volcano.QUEUE),
    "leaderworkerset.x-k8s.io": ("metadata", "annotations", volcano.QUEUE),
}


def in_queues(manifest: Manifest, role: Role, objects: Objects) -> Role:
    return _in_kueue(manifest, _in_volcano(manifest, role, objects))


def _in_volcano(manifest: Manifest, role: Role, objects: Objects) -> Role:
    if role.template["spec"]["schedulerName"].text() in ("", "default-scheduler"):
        return role
    name = role.template["metadata"]["annotations"][volcano.GROUP_ANNOTATION].text()
    groups = objects.of_kind("scheduling.volcano.sh", "PodGroup")
    if group := next(
        (e for e in groups if (e.namespace, e.name) == (manifest.namespace, name)), None
    ):
        spec = group.body["spec"]
        queue, members = spec["queue"].text() or volcano.DEFAULT_QUEUE, spec["minMember"].count(0)
    else:
        queue, members = _operators_queue(manifest), 0 if name else _annotated_minimum(manifest)
    if queue:
        marks = {"metadata": {"annotations": {volcano.QUEUE: queue}}}
        role = replace(role, template=role.template.patched(marks))
    if members and role.replicas and role.gang is None:
        gang = Gang(name=(group or manifest).identity, minimum=members)
        is_everyone = group is None and members == role.replicas
        return role if is_everyone else replace(role, minimum=0, gang=gang)
    return role


def _operators_queue(manifest: Manifest) -> str:
    found: Field = manifest.body
    for key in (path := _QUEUE_PATHS.get(manifest.group, ())):
        found = found[key]
    return found.text() if path else ""


def _annotated_minimum(manifest: Manifest) -> int:
    """Volcano passes over a value that is no number."""
    text = manifest.body["metadata"]["annotations"][volcano.MIN_MEMBER].text()
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else 0


def _in_kueue(manifest: Manifest, role: Role) -> Role:
    """Kueue reads these labels from the job, and only its templates travel in a query."""
    own = manifest.body["metadata"]["labels"]
    labels = {key: own[key].text() for key in (kueue.QUEUE_LABEL, kueue.PRIORITY_LABEL) if own[key]}
    return replace(role, template=labelled(role.template, labels)) if labels else role
