"""The jobs of Kubeflow's training operator and MPI operator."""

from collections.abc import Iterator

from schedbus.model.estimates import Gang
from schedbus.workloads.edits import (
    container,
    extended,
    labelled,
    with_port,
)
from schedbus.workloads.fields import Field
from schedbus.workloads.objects import Manifest, Objects
from schedbus.workloads.roles import Readers, Role

_PREFIX = "training.kubeflow.org"
# By kind: the main container, and the name and number of the port that it is given.
_PORTS = {
    "JAXJob": ("jax", "jaxjob-port", 6666),
    "PaddleJob": ("paddle", "master", 36543),
    "PyTorchJob": ("pytorch", "pytorchjob-port", 23456),
    "TFJob": ("tensorflow", "tfjob-port", 2222),
    "XGBoostJob": ("xgboost", "xgboostjob-port", 9999),
}
_WAIT_FOR_MASTER = container(
    "init-pytorch", "alpine", {"cpu": "50m", "memory": "10Mi"}, {"cpu": "100m", "memory": "20Mi"}
)
_DELIVER_KUBECTL = container(
    "kubectl-delivery",
    "kubeflow/kubectl-delivery",
    {"cpu": "100m", "memory": "512Mi", "ephemeral-storage": "5Gi"},
)


def training_job(manifest: Manifest, _: Objects) -> Iterator[Role]:
    spec = manifest.body["spec"]
    roles = {
        name.lower(): role
        for key, specs in spec.entries()
        if key.endswith("ReplicaSpecs")
        for name, role in specs.entries()
    }
    policy = spec["runPolicy"]["schedulingPolicy"]
    total, elastic = policy["minAvailable"].count(0), spec["elasticPolicy"]["minReplicas"].count(0)
    for name, role in roles.items():
        pod = _pod(manifest, role["template"], name, has_master="master" in roles)
        minimum = elastic if elastic and name == "worker" else None
        # The operator's own flags say which scheduler takes a job with a policy, if any does.
        unseen = policy and not pod["spec"]["schedulerName"]
        yield Role(
            pod,
            role["replicas"].count(0 if (manifest.kind, name) == ("MPIJob", "worker") else 1),
            name,
            minimum=0 if total else minimum,
            gang=Gang(name=manifest.identity, minimum=total) if total else None,
            ignored=("the training operator's gang scheduler",) if unseen else (),
        )


def _pod(manifest: Manifest, template: Field, role: str, *, has_master: bool) -> Field:
    kind, labels = manifest.kind, {f"{_PREFIX}/job-name": manifest.name}
    if kind == "MPIJob" and not manifest.api_version.endswith("/v1"):
        labels |= {f"{_PREFIX}/operator-name": "mpi-operator", f"{_PREFIX}/job-role": role}
        return labelled(template, labels)
    labels[f"{_PREFIX}/operator-name"] = f"{kind.lower()}-controller"
    labels[f"{_PREFIX}/replica-type"] = role
    if role in ("master", "chief", "launcher"):
        labels[f"{_PREFIX}/job-role"] = "master"
    if kind in _PORTS:
        main, name, number = _PORTS[kind]
        template = with_port(template, number, name, on=main)
    if (kind, role) == ("PyTorchJob", "worker") and has_master:
        template = extended(template, initContainers=[_WAIT_FOR_MASTER])
    if (kind, role) == ("MPIJob", "launcher"):
        template = extended(template, initContainers=[_DELIVER_KUBECTL])
    return labelled(template, labels)


READERS: Readers = {("kubeflow.org", kind): training_job for kind in (*_PORTS, "MPIJob")}
