"""Argo's Rollout."""

from collections.abc import Iterator

from schedbus.model.resources import DEPLOYMENTS, REPLICASETS, Resource
from schedbus.workloads.edits import REQUIRED
from schedbus.workloads.fields import Field
from schedbus.workloads.objects import Manifest, Objects, Reference
from schedbus.workloads.roles import Readers, Role

_LENDERS = {
    "Deployment": DEPLOYMENTS,
    "ReplicaSet": REPLICASETS,
    "PodTemplate": Resource("v1", "PodTemplate", "podtemplates"),
}


def template_lenders(objects: Objects) -> Iterator[Manifest]:
    """The objects that only hold a Rollout's template, and keep no pods of their own."""
    for rollout in objects.of_kind("argoproj.io", "Rollout"):
        pointer = Field(rollout.body.peek("spec", "workloadRef"))
        resource, name = _LENDERS.get(str(pointer.peek("kind"))), pointer.peek("name")
        if resource is None or not name:
            continue
        scaled_down = pointer.peek("scaleDown") in ("onsuccess", "progressively")
        for each in objects.in_files(Reference(resource, rollout.namespace, str(name))):
            if scaled_down or each.kind == "PodTemplate" or each.body.peek("spec", "replicas") == 0:
                yield each


def _rollout(manifest: Manifest, objects: Objects) -> Iterator[Role]:
    spec = manifest.body["spec"]
    template = spec["template"]
    if pointer := spec["workloadRef"]:
        if (resource := _LENDERS.get(pointer["kind"].text())) is None:
            raise pointer["kind"].error(f"must be one of {', '.join(_LENDERS)}")
        reference = Reference.to(resource, pointer["name"], manifest.namespace)
        lender = objects.find(reference, needed_by=pointer)[0]
        body = Field(lender.body.value, lender.title)
        template = (body if lender.kind == "PodTemplate" else body["spec"])["template"]
    # The rule is added only to a new revision, and we cannot tell if this template is one.
    repels = manifest.body.peek("status", "stableRS") and any(
        spec.peek("strategy", each, "antiAffinity", REQUIRED) is not None
        for each in ("canary", "blueGreen")
    )
    ignored = ("anti-affinity to the Rollout's stable pods",) if repels else ()
    yield Role(template, spec["replicas"].count(), ignored=ignored)


READERS: Readers = {("argoproj.io", "Rollout"): _rollout}
