"""Which pods each kind of workload wants, and how one is chosen among several."""

import json

import pytest

from schedbus.model.errors import InputError
from schedbus.model.node import Node, NodeSpec
from schedbus.scheduling.rules.node_selection import misfit
from schedbus.workloads import read_workload
from tests.unit.workloads.samples import DEPLOYMENT, manifest, pod, read, template

T = {"template": template()}
RAY = {
    "headGroupSpec": T,
    "workerGroupSpecs": [{"groupName": "gpu", "replicas": 2, "numOfHosts": 4, **T}],
}
TORCH = manifest(
    "kubeflow.org/v1",
    "PyTorchJob",
    "train",
    spec={"pytorchReplicaSpecs": {"Master": T, "Worker": {"replicas": 8, **T}}},
)
VOLCANO = manifest(
    "batch.volcano.sh/v1alpha1",
    "Job",
    spec={"priorityClassName": "high", "tasks": [{"name": "ps", "replicas": 2, **T}]},
)
JOBS = {"name": "w", "replicas": 3, "template": {"spec": {"parallelism": 2, **T}}}
GROUP = {"size": 4, "leaderTemplate": template(), "workerTemplate": template()}


def wanted(workload):
    return {each.name: each.replicas for each in workload.components}


@pytest.mark.parametrize(
    ("api_version", "kind", "spec", "roles"),
    [
        ("apps/v1", "Deployment", T, {"": 1}),
        ("apps/v1", "ReplicaSet", {"replicas": 0, **T}, {"": 0}),
        ("apps/v1", "StatefulSet", {"replicas": 3, **T}, {"": 3}),
        ("v1", "ReplicationController", {"replicas": 2, **T}, {"": 2}),
        ("apps/v1", "DaemonSet", T, {"": None}),
        ("batch/v1", "Job", {"completions": 9, **T}, {"": 1}),
        ("batch/v1", "Job", {"parallelism": 4, **T}, {"": 4}),
        ("batch/v1", "Job", {"parallelism": 4, "completions": 2, **T}, {"": 2}),
        ("batch/v1", "CronJob", {"jobTemplate": {"spec": {"parallelism": 5, **T}}}, {"": 5}),
        ("apps.kruise.io/v1beta1", "BroadcastJob", {"parallelism": "10%", **T}, {"": None}),
        ("argoproj.io/v1alpha1", "Rollout", {"replicas": 7, **T}, {"": 7}),
        (VOLCANO["apiVersion"], "Job", VOLCANO["spec"], {":ps": 2}),
        ("kubeflow.org/v1", "PyTorchJob", TORCH["spec"], {":master": 1, ":worker": 8}),
        ("jobset.x-k8s.io/v1alpha2", "JobSet", {"replicatedJobs": [JOBS]}, {":w": 6}),
        (
            "leaderworkerset.x-k8s.io/v1",
            "LeaderWorkerSet",
            {"replicas": 2, "leaderWorkerTemplate": GROUP},
            {":leader": 2, ":worker": 6},
        ),
        ("ray.io/v1", "RayCluster", RAY, {":head": 1, ":gpu": 8}),
        ("ray.io/v1", "RayJob", {"rayClusterSpec": RAY}, {":head": 1, ":gpu": 8, ":submitter": 1}),
    ],
)
def test_each_kind_wants_its_pods(api_version, kind, spec, roles):
    workload = read(manifest(api_version, kind, spec=spec))
    assert wanted(workload) == {f"{kind.lower()}/app{role}": count for role, count in roles.items()}
    once = kind in ("DaemonSet", "BroadcastJob")
    assert all(each.one_per_node == once for each in workload.components)


def test_a_pod_and_a_pod_template_want_no_number():
    assert wanted(read(pod())) == {"pod/app": None}
    assert wanted(read(manifest("v1", "PodTemplate", **T))) == {"podtemplate/app": None}


def test_controllers_additions_are_made():
    def only(api_version, kind, spec):
        return read(manifest(api_version, kind, spec=spec)).components[0].template

    assert only("batch/v1", "Job", T).metadata.labels["job-name"] == "app"
    task = read(VOLCANO).components[0].template
    assert (task.spec.scheduler_name, task.spec.priority_class_name) == ("volcano", "high")
    assert task.metadata.labels["volcano.sh/task-spec"] == "ps"
    cordoned = Node(spec=NodeSpec(unschedulable=True))
    assert misfit(only("apps/v1", "DaemonSet", T).spec, cordoned) is None
    assert misfit(only("apps/v1", "Deployment", T).spec, cordoned).code == "cordoned"


def applied(**spec):
    return {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(pod(**spec))}


@pytest.mark.parametrize(
    ("metadata", "node_name"),
    [
        pytest.param({}, "n1", id="an author's choice holds"),
        pytest.param({"uid": "u"}, "", id="the scheduler's does not"),
        pytest.param({"uid": "u", "annotations": applied()}, "", id="applied without one"),
        pytest.param({"uid": "u", "annotations": applied(nodeName="n1")}, "n1", id="and with one"),
    ],
)
def test_a_copy_of_a_running_pod_may_go_anywhere(metadata, node_name):
    [component] = read(pod(nodeName="n1") | {"metadata": metadata}).components
    assert component.template.spec.node_name == node_name


SEVERAL = [pod("a"), pod("b"), manifest("apps/v1", "Deployment", "b", spec=T), TORCH]


@pytest.mark.parametrize(
    ("options", "chosen"),
    [
        ({"names": ["a"]}, ["pod/a"]),
        ({"names": ["Deployment/b"]}, ["deployment/b"]),
        ({"names": ["train"]}, ["pytorchjob/train:master", "pytorchjob/train:worker"]),
        ({"names": ["train:Worker"]}, ["pytorchjob/train:worker"]),
        ({"names": ["b", "a"], "together": True}, ["pod/a", "pod/b", "deployment/b"]),
    ],
)
def test_names_choose_among_several(options, chosen):
    assert list(wanted(read(SEVERAL, **options))) == chosen


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], r"4 workloads \(pod/a, pod/b, deployment/b, pytorchjob/train\): .*--name.*--together"),
        (["b"], r"2 workloads \(pod/b, deployment/b\): choose one with --name KIND/NAME"),
        (["c"], "no workload is named c: found pod/a, pod/b"),
        (["train:chief"], "pytorchjob/train: has no role chief; its roles: master, worker"),
    ],
)
def test_an_unclear_choice_lists_the_candidates(names, message):
    with pytest.raises(InputError, match=f"^manifest: {message}"):
        read(SEVERAL, names=names)


def test_only_the_chosen_workload_has_to_be_valid():
    assert wanted(read([pod("a"), pod("b", overhead={"cpu": "x"})], names=["a"])) == {"pod/a": None}


def test_an_error_names_the_one_of_several_files_that_has_it(tmp_path):
    (tmp_path / "a.yaml").write_text(DEPLOYMENT)
    (tmp_path / "b.yaml").write_text(DEPLOYMENT.replace("1Gi", "1GB"))
    with pytest.raises(InputError, match=r"^[^,]*/b\.yaml: deployment/web: "):
        read_workload(tmp_path, together=True)


def test_the_namespace_is_the_flags_then_the_manifests_then_default():
    assert read(DEPLOYMENT, namespace="ml").components[0].namespace == "ml"
    assert read(DEPLOYMENT).components[0].namespace == "shop"
    assert read(pod()).components[0].namespace == "default"


def test_the_namespace_tells_namesakes_apart():
    text = f"{DEPLOYMENT}---\n{DEPLOYMENT.replace('shop', 'ml').replace('16', '3')}"
    assert wanted(read(text, names=["web"], namespace="ml")) == {"deployment/web": 3}
    with pytest.raises(InputError, match="choose one with --name and -n"):
        read(text, names=["web"])
