import pytest

from schedbus import read_workload
from schedbus.model.errors import InputError
from tests.support.objects import node
from tests.unit.workloads.samples import (
    annotated,
    answer_on,
    manifest,
    pod,
    read,
    sized,
)

T = {"template": sized()}
FLINK = manifest("flink.apache.org/v1beta1", "FlinkDeployment", "stream", spec={})


@pytest.mark.parametrize(
    ("api_version", "kind", "message"),
    [
        ("apps/v1", "Daemonset", "kind: 'Daemonset' is unknown: did you mean DaemonSet"),
        ("batch/v1", "job", "kind: 'job' is unknown: did you mean Job"),
        ("v1", "pod", "did you mean Pod"),
        ("apps/v1", "Deploymnt", "did you mean Deployment"),
        ("ray.io/v1", "Raycluster", "did you mean RayCluster"),
        ("apps/v1", "Daemon", "kind: 'Daemon' is unknown; is `apiVersion` right"),
        ("apps/v1", None, "kind: is missing"),
        ("apps.k8s.io/v1", "DaemonSet", "apiVersion: a DaemonSet is of apps/v1"),
    ],
)
def test_a_slip_is_refused_by_name(api_version, kind, message):
    with pytest.raises(InputError, match=message):
        read(manifest(api_version, kind, spec=T))


@pytest.mark.parametrize("api_version", ["extensions/v1beta1", "v1", "batch/v1", None])
def test_a_daemon_set_is_one_in_any_of_kubernetes_own_groups(api_version):
    assert read(manifest(api_version, "DaemonSet", spec=T)).components[0].one_per_node


def test_a_kind_that_may_make_pods_is_named():
    for options in ({}, {"together": True}):
        assert read([pod(), FLINK], **options).ignored == (
            "any pods of flinkdeployment/stream, an unknown kind",
        )
    assert read([pod(), FLINK], names=["app"]).ignored == ()
    with pytest.raises(InputError, match=r"cannot read the pods of FlinkDeployment of flink\."):
        read([pod(), FLINK], names=["stream"])


def test_kinds_that_make_no_pods_are_passed_over():
    others = [
        manifest("networking.k8s.io/v1", "Ingress"),
        manifest("monitoring.coreos.com/v1", "ServiceMonitor"),
        manifest("cert-manager.io/v1", "Certificate"),
        manifest("policy/v1", "PodDisruptionBudget"),
    ]
    assert read([pod(), *others]).ignored == ()


def test_an_unknown_kind_with_a_deployments_layout_is_read_with_a_warning():
    workload = read(manifest("example.com/v1", "Fleet", spec={"replicas": 3, **T}))
    assert workload.components[0].replicas == 3
    assert workload.ignored == ("what the operator of Fleet adds to its pods",)


QUEUED = {"labels": {"kueue.x-k8s.io/queue-name": "team"}}


@pytest.mark.parametrize(
    "job",
    [
        annotated(manifest("batch/v1", "Job", spec=T), **QUEUED),
        manifest("batch/v1", "CronJob", spec={"jobTemplate": {"metadata": QUEUED, "spec": T}}),
        manifest("apps/v1", "Deployment", spec={"template": annotated(sized(), **QUEUED)}),
    ],
)
def test_kueues_queue_applies_and_an_older_cache_names_it(job):
    assert answer_on([node("a")], job).queue.reason == "there is no LocalQueue default/team"
    assert read_workload(job).query().ignored == ("the quota of Kueue's queue team",)
