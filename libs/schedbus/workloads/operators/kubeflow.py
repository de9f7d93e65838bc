"""Kubeflow's training jobs."""

from collections.abc import Iterator

from schedbus.workloads.objects import Manifest, Objects
from schedbus.workloads.roles import Readers, Role, labelled


def training_job(manifest: Manifest, _: Objects) -> Iterator[Role]:
    for key, roles in manifest.body["spec"].entries():
        for name, role in roles.entries() if key.endswith("ReplicaSpecs") else ():
            labels = {
                "training.kubeflow.org/job-name": manifest.name,
                "training.kubeflow.org/replica-type": name.lower(),
            }
            yield Role(labelled(role["template"], labels), role["replicas"].count(), name.lower())


READERS: Readers = {("kubeflow.org", "PyTorchJob"): training_job}
