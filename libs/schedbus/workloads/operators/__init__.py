"""Where each kind of workload keeps its pod templates, and what its operator adds to them.

A family of operators is one module with a table called READERS.
"""

from schedbus.workloads.objects import Manifest
from schedbus.workloads.operators import builtin, jobset, kruise, kubeflow, lws, ray, volcano
from schedbus.workloads.roles import Reader, Readers

READERS: Readers = {
    kind: reader
    for family in (builtin, jobset, kruise, kubeflow, lws, ray, volcano)
    for kind, reader in family.READERS.items()
}


def reader_for(manifest: Manifest) -> Reader | None:
    """None if the object is no workload. Never fails, however odd the object."""
    group, kind = manifest.group, manifest.kind
    if group == "kubeflow.org" and kind.endswith("Job"):
        return kubeflow.training_job
    if reader := READERS.get((group, kind)):
        return reader
    if not group and (reader := READERS.get(("apps", kind)) or READERS.get(("batch", kind))):
        return reader
    # Argo's Rollout, OpenKruise's CloneSet and many others copy the Deployment's layout.
    containers = manifest.body.peek("spec", "template", "spec", "containers")
    return builtin.like_deployment if isinstance(containers, list) else None
