"""Where each kind of workload keeps its pod templates, and what its operator adds to them.

A family of operators is one module with a table called READERS.
"""

from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches
from functools import partial

from schedbus.model.errors import InputError
from schedbus.workloads.objects import Manifest, Objects
from schedbus.workloads.operators import (
    argo,
    builtin,
    jobset,
    kruise,
    kserve,
    kubeflow,
    lws,
    ray,
    spark,
    trainer,
    volcano,
)
from schedbus.workloads.roles import Reader, Readers, Role

_FAMILIES = (argo, builtin, jobset, kruise, kserve, kubeflow, lws, ray, spark, trainer, volcano)
READERS: Readers = {kind: read for each in _FAMILIES for kind, read in each.READERS.items()}

# The kinds of these groups make no pods, but for any that have a reader.
_PODLESS_GROUPS = (
    ".k8s.io",
    ".cert-manager.io",
    ".cilium.io",
    ".external-secrets.io",
    ".kueue.x-k8s.io",
    ".kyverno.io",
    ".networking.istio.io",
    ".route.openshift.io",
    ".scheduling.volcano.sh",
    ".scheduling.x-k8s.io",
    ".secrets-store.csi.x-k8s.io",
    ".security.istio.io",
    ".traefik.io",
)
_PODLESS_KINDS = {
    "argoproj.io": ("AnalysisTemplate", "ClusterAnalysisTemplate", "WorkflowTemplate"),
    "bitnami.com": ("SealedSecret",),
    "k8s.cni.cncf.io": ("NetworkAttachmentDefinition",),
    "keda.sh": ("ScaledObject", "TriggerAuthentication", "ClusterTriggerAuthentication"),
    "monitoring.coreos.com": ("PodMonitor", "Probe", "PrometheusRule", "ServiceMonitor"),
    "serving.kserve.io": ("ServingRuntime", "ClusterServingRuntime", "ClusterStorageContainer"),
    "trainer.kubeflow.org": ("TrainingRuntime", "ClusterTrainingRuntime"),
}


def reader_for(manifest: Manifest) -> Reader | None:
    """None if we know of no pods in the object. Never fails, however odd it is."""
    kind, group = manifest.kind, _family(manifest.group)
    known = {name: read for (home, name), read in READERS.items() if _family(home) == group}
    if kind in known:
        return known[kind]
    spellings = {name.lower(): name for name in known}
    if close := get_close_matches(kind.lower(), spellings, n=1, cutoff=0.9):
        return partial(_refuse, f"kind: {kind!r} is unknown: did you mean {spellings[close[0]]}?")
    if group == "kubeflow.org" and kind.endswith("Job"):
        return kubeflow.training_job
    if not isinstance(manifest.body.peek("spec", "template", "spec", "containers"), list):
        return None
    if not group:
        given = f"{kind!r} is unknown" if kind else "is missing"
        return partial(_refuse, f"kind: {given}; is `apiVersion` right?")
    if homes := [home for home, name in builtin.READERS if name == kind and "k8s.io" in group]:
        return partial(_refuse, f"apiVersion: a {kind} is of {homes[0]}/v1".replace(" /", " "))
    return _lookalike


def may_make_pods(manifest: Manifest) -> bool:
    """For an object without a reader: whether some operator might yet make pods for it."""
    if not _family(group := manifest.group):
        return manifest.kind in {name for _, name in READERS}  # Its `apiVersion` is wrong.
    is_podless = manifest.kind in _PODLESS_KINDS.get(group, ())
    return not (is_podless or f".{group}".endswith(_PODLESS_GROUPS))


def _family(group: str) -> str:
    """Kubernetes' own kinds have moved between groups, and no name of theirs means two things."""
    return group if "." in group else ""


def _refuse(complaint: str, *_: object) -> Iterator[Role]:
    raise InputError(complaint)


def _lookalike(manifest: Manifest, objects: Objects) -> Iterator[Role]:
    """Many kinds copy the Deployment's layout, though not all mean the same by it."""
    unknown = f"what the operator of {manifest.kind} adds to its pods"
    for role in builtin.like_deployment(manifest, objects):
        yield replace(role, ignored=(*role.ignored, unknown))
