import pytest

from tests.support.objects import node
from tests.unit.workloads.catalogue import (
    ray,
    ray_spec,
)
from tests.unit.workloads.samples import (
    annotated,
    answer_on,
    manifest,
    pod_of,
    ports_of,
    read,
    request_of,
    sized,
    wanted,
)

MI = 2**20


def test_the_autoscaler_takes_room_beside_the_head():
    options = {"head": sized("4"), "group": {"replicas": 0}}
    cluster = [node("a", cpu="4")]
    assert answer_on(cluster, ray(**options)).replicas == 1
    assert answer_on(cluster, ray(enableInTreeAutoscaling=True, **options)).replicas == 0


def test_the_autoscalers_options_replace_its_size():
    options = {"resources": {"limits": {"cpu": "2"}}}
    workload = read(ray(enableInTreeAutoscaling=True, autoscalerOptions=options))
    assert request_of(workload, "head") == {"cpu": 3000}


@pytest.mark.parametrize(
    ("group", "pods"),
    [
        ({"suspend": True}, 0),
        ({"maxReplicas": 2}, 2),
        ({"replicas": None, "minReplicas": 3, "numOfHosts": 2}, 6),
        ({"minReplicas": 9}, 9),
    ],
)
def test_a_group_wants_what_the_operator_would_run(group, pods):
    assert answer_on([node("a")], ray(group=group), names=["app:w"]).wanted == pods


def test_workers_on_the_hosts_network_share_the_metrics_port():
    workers = ray(group={"template": sized(hostNetwork=True)})
    assert answer_on([node(n, cpu="4") for n in "ab"], workers, names=["app:w"]).replicas == 2


def test_a_metrics_port_of_the_templates_own_stands():
    main = {"name": "ray", "ports": [{"name": "metrics", "containerPort": 9}]}
    assert ports_of(read(ray(head=sized(hostNetwork=True, containers=[main]))), "head") == [9]


def test_a_worker_needs_room_to_wait_for_its_head_and_has_its_groups_labels():
    workload = read(
        ray(group={"template": sized("100m"), "labels": {"ray.io/group": "x", "a": "b"}})
    )
    assert request_of(workload, "w") == {"cpu": 200, "memory": 256 * MI}
    labels = {"ray.io/cluster": "app", "ray.io/group": "w", "ray.io/node-type": "worker", "a": "b"}
    assert labels.items() <= pod_of(workload, "w").metadata.labels.items()


@pytest.mark.parametrize(
    ("spec", "cpus"),
    [
        ({}, {"head": 1000, "w": 1000, "submitter": 500}),
        ({"submitterPodTemplate": sized("2")}, {"head": 1000, "w": 1000, "submitter": 2000}),
        ({"submissionMode": "SidecarMode"}, {"head": 1500, "w": 1000}),
        ({"submissionMode": "HTTPMode"}, {"head": 1000, "w": 1000}),
        ({"clusterSelector": {"ray.io/cluster": "a"}, "rayClusterSpec": None}, {"submitter": 500}),
    ],
)
def test_a_job_has_a_submitter(spec, cpus):
    workload = read(manifest("ray.io/v1", "RayJob", spec={"rayClusterSpec": ray_spec()} | spec))
    assert {role: request_of(workload, role)["cpu"] for role in wanted(workload)} == cpus


def test_under_volcano_an_autoscaled_cluster_starts_at_its_floor():
    cluster = ray(enableInTreeAutoscaling=True, group={"minReplicas": 2})
    assert not answer_on([node("a", cpu="4")], cluster).fits
    answer = answer_on(
        [node("a", cpu="4")], annotated(cluster, labels={"volcano.sh/queue-name": "q"})
    )
    assert (answer.fits, answer.minimum) == (True, 3)
