"""Kubeflow's TrainJob: a runtime's JobSet, with the job's sizes and patches."""

from collections.abc import Iterator
from dataclasses import replace

from schedbus.model.resources import Resource
from schedbus.workloads.edits import (
    main_container,
    overlaid,
    with_container,
    with_port,
)
from schedbus.workloads.fields import Field
from schedbus.workloads.objects import Manifest, Objects, Reference
from schedbus.workloads.operators.jobset import job_set_roles
from schedbus.workloads.roles import Readers, Role

_API = "trainer.kubeflow.org/v1alpha1"
_RUNTIMES = {
    "ClusterTrainingRuntime": Resource(
        _API, "ClusterTrainingRuntime", "clustertrainingruntimes", namespaced=False
    ),
    "TrainingRuntime": Resource(_API, "TrainingRuntime", "trainingruntimes"),
}
_STEP = "trainer.kubeflow.org/trainjob-ancestor-step"
_NODE = "node"
_PORT = 29500


def _train_job(manifest: Manifest, objects: Objects) -> Iterator[Role]:
    spec = manifest.body["spec"]
    pointer, trainer = spec["runtimeRef"], spec["trainer"]
    if (resource := _RUNTIMES.get(pointer["kind"].text() or "ClusterTrainingRuntime")) is None:
        raise pointer["kind"].error(f"must be one of {', '.join(_RUNTIMES)}")
    reference = Reference.to(resource, pointer["name"], manifest.namespace)
    # A job that states its own size says enough for an upper bound.
    found = objects.find(reference, needed_by=None if trainer["resourcesPerNode"] else pointer)
    if not found:
        main = {"name": _NODE, "resources": trainer["resourcesPerNode"].value}
        pod = Field({"spec": {"containers": [main]}}, "(trainer)")
        unseen = (f"the {reference}, which was not found",)
        yield Role(pod, trainer["numNodes"].count(), _NODE, ignored=unseen)
        return
    runtime = Field(found[0].body.value, found[0].title)["spec"]
    job_set = _patched(runtime["template"], spec)
    replicated = job_set["spec"]["replicatedJobs"].elements()
    sized = [_sized(each, runtime["mlPolicy"], trainer).value for each in replicated]
    job_set = job_set.having("spec", job_set["spec"].having("replicatedJobs", sized).value)
    ignored = ["what Flux adds to the pods"] if runtime.peek("mlPolicy", "flux") is not None else []
    if runtime["podGroupPolicy"]["volcano"]["networkTopology"]:
        ignored.append("Volcano's network topology")
    for role in job_set_roles(manifest, job_set):
        yield replace(role, ignored=(*role.ignored, *ignored))


def _patched(job_set: Field, spec: Field) -> Field:
    """Releases before `runtimePatches` said the same with overrides, labels and annotations."""
    job_set = job_set.patched({"metadata": {"annotations": spec["annotations"].value}})
    for override in spec["podSpecOverrides"].elements() + spec["podTemplateOverrides"].elements():
        pod = {key: each.value for key, each in override.entries() if key != "targetJobs"}
        template = {
            "spec": {"template": pod if {"spec", "metadata"} & pod.keys() else {"spec": pod}}
        }
        names = (each["name"].text() for each in override["targetJobs"].elements())
        jobs = [{"name": name, "template": template} for name in names]
        job_set = overlaid(job_set, Field({"spec": {"replicatedJobs": jobs}}, override.path))
    for patch in spec["runtimePatches"].elements():
        job_set = overlaid(job_set, patch["trainingRuntimeSpec"]["template"])
    return job_set


def _sized(jobs: Field, policy: Field, trainer: Field) -> Field:
    job, step = jobs["template"]["spec"], jobs["template"]["metadata"]["labels"][_STEP].text()
    pod, pods, is_trainer = job["template"], job["parallelism"].count(), step == "trainer"
    is_mpi, nodes = policy["mpi"].value is not None, trainer["numNodes"]
    launcher_works = policy["mpi"]["runLauncherAsNode"].flag()
    is_mpi_node = is_mpi and jobs["name"].text() == _NODE
    if is_trainer:
        pods = policy["numNodes"].count(pods if policy.value is None else 1)
    if nodes.value is not None and (is_mpi_node if is_mpi else is_trainer):
        pods = max(nodes.count() - 1, 1) if launcher_works else nodes.count()
    if is_trainer or (is_mpi_node and launcher_works):
        main = main_container(pod, _NODE)
        resources = overlaid(main["resources"], trainer["resourcesPerNode"]).value
        pod = with_container(pod, _NODE, main.having("resources", resources))
    if is_trainer and any(policy[each].value is not None for each in ("torch", "jax", "xgboost")):
        pod = with_port(pod, _PORT, on=_NODE)
    job = job.having("template", pod.value).patched({"parallelism": pods, "completions": pods})
    jobs = jobs.having("template", jobs["template"].having("spec", job.value).value)
    return jobs.having("replicas", 1) if step else jobs


READERS: Readers = {("trainer.kubeflow.org", "TrainJob"): _train_job}
