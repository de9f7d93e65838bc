import pytest

from schedbus.model.errors import InputError
from tests.support.objects import node
from tests.unit.workloads.catalogue import (
    torch,
    volcano,
)
from tests.unit.workloads.samples import (
    answer_on,
    manifest,
    ports_of,
    read,
    request_of,
    sized,
    wanted,
)


@pytest.mark.parametrize(
    ("job", "room", "fits"),
    [
        pytest.param(volcano(2, minAvailable=3), 3, True, id="at its minimum"),
        pytest.param(volcano(2, minAvailable=3), 2, False, id="below it"),
        pytest.param(volcano(2), 3, True, id="the tasks' minimums add up"),
        pytest.param(volcano(), 4, False, id="with none it needs every pod"),
        pytest.param(volcano(2, sized("9"), minAvailable=3), 4, False, id="a task lacks its own"),
        pytest.param(volcano(None, sized("9"), minAvailable=3), 4, True, id="the job's is lower"),
        pytest.param(torch(), 4, False, id="a PyTorchJob needs every pod"),
        pytest.param(torch(elasticPolicy={"minReplicas": 2}), 3, True, id="unless it is elastic"),
        pytest.param(
            torch(runPolicy={"schedulingPolicy": {"minAvailable": 2}}), 2, True, id="or a gang"
        ),
    ],
)
def test_a_job_starts_at_its_minimum(job, room, fits):
    answer = answer_on([node("a", cpu=str(room))], job)
    assert (answer.replicas, answer.wanted, answer.fits) == (0, 1, fits)


def test_one_role_alone_and_a_number_asked_for_have_no_minimum():
    job = volcano(2, minAvailable=3)
    for workload in (read(job, names=["app:worker"]), read(job).wanting(1)):
        assert {(each.minimum, each.gang) for each in workload.components} == {(None, None)}


def test_a_minimum_above_the_size_is_refused():
    with pytest.raises(InputError, match=r"spec\.minAvailable: is more than the 5 pods"):
        read(volcano(minAvailable=6))


def test_volcanos_cron_job_is_its_job():
    spec = {"jobTemplate": {"spec": volcano(2)["spec"]}}
    cron = read(manifest("batch.volcano.sh/v1alpha1", "CronJob", spec=spec))
    assert [(each.replicas, each.minimum) for each in cron.components] == [(1, 1), (4, 2)]


@pytest.mark.parametrize(
    ("plugins", "ports"),
    [
        ({"svc": []}, []),
        ({"mpi": []}, [22]),
        ({"pytorch": ["--wait-master-enabled", "--port=5"]}, [5]),
        ({"ray": ["--head", "master"]}, [6379, 8265, 10001]),
    ],
)
def test_volcanos_plugins_open_ports(plugins, ports):
    job = volcano(template=sized(hostNetwork=True), plugins=plugins)
    assert ports_of(read(job), "master") == ports


def test_a_hard_network_topology_is_named():
    assert read(volcano(networkTopology={"mode": "hard"})).ignored == (
        "Volcano's network topology",
    )
    assert read(volcano(networkTopology={"mode": "soft"})).ignored == ()


def test_the_training_operator_adds_a_port_and_a_wait_for_the_master():
    workload = read(torch(sized("10m", hostNetwork=True)))
    assert ports_of(workload, "worker") == [23456]
    assert [request_of(workload, role)["cpu"] for role in ("master", "worker")] == [10, 50]


@pytest.mark.parametrize(("version", "storage"), [("v1", 5 * 2**30), ("v2beta1", None)])
def test_the_two_mpi_operators_differ(version, storage):
    roles = {"Launcher": {"template": sized()}, "Worker": {"template": sized()}}
    job = read(manifest(f"kubeflow.org/{version}", "MPIJob", spec={"mpiReplicaSpecs": roles}))
    assert wanted(job) == {"launcher": 1, "worker": 0}
    assert request_of(job, "launcher").get("ephemeral-storage") == storage
