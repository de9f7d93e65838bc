import pytest

from schedbus.model.errors import InputError
from tests.support.objects import node
from tests.unit.workloads.catalogue import (
    AFTER_DATA,
    EXAMPLES,
    deployment,
    inference,
    rollout,
    runtime,
    serving_runtime,
    step,
    train_job,
)
from tests.unit.workloads.samples import (
    answer_on,
    pod_of,
    ports_of,
    read,
    request_of,
    sized,
    wanted,
)

GI = 2**30


def test_a_rollout_takes_the_template_that_it_refers_to():
    answer = answer_on([node("a", cpu="4")], [rollout(), deployment(0)])
    assert (answer.replicas, answer.wanted) == (4, 6)


def test_a_lender_that_keeps_its_pods_is_a_workload_too():
    assert len(read([rollout(), deployment(2)], together=True).parts) == 2
    assert len(read([rollout(scaleDown="onsuccess"), deployment(2)], together=True).parts) == 1
    assert read([rollout(), deployment(0)], names=["deployment/app"]).components[0].replicas == 0


def test_a_reference_that_leads_nowhere_is_refused():
    with pytest.raises(InputError, match=r"spec\.workloadRef: needs Deployment default/app"):
        read(rollout())
    with pytest.raises(InputError, match=r"spec\.runtimeRef: needs ClusterTrainingRuntime rt"):
        read(train_job())


def test_a_train_job_sizes_and_patches_its_runtime():
    workload = read(EXAMPLES["TrainJob"])
    spec = pod_of(workload, "node").spec
    assert (wanted(workload), ports_of(workload, "node")) == ({"node": 2}, [29500])
    assert spec.containers[0].resources.requests == {"cpu": "1", "memory": "1Gi"}
    assert spec.containers[0].resources.limits == {"cpu": "2"}
    assert (spec.node_selector, spec.tolerations[0].key) == ({"a": "b"}, "k")


@pytest.mark.parametrize(("launcher_works", "nodes"), [(False, 4), (True, 3)])
def test_mpis_launcher_may_be_one_of_the_nodes(launcher_works, nodes):
    steps = step("launcher", "trainer"), step("node", None)
    files = [
        train_job(trainer={"numNodes": 4}),
        runtime(*steps, mpi={"runLauncherAsNode": launcher_works}),
    ]
    assert wanted(read(files)) == {"launcher": 1, "node": nodes}


def test_initializers_end_before_training_starts():
    steps = step("data", "dataset-initializer"), step("node", "trainer", dependsOn=AFTER_DATA)
    assert wanted(read([train_job(), runtime(*steps, numNodes=3)])) == {"node": 3}


def test_a_train_job_that_states_its_size_gives_a_bound_without_its_runtime():
    workload = read(EXAMPLES["TrainJob"][0])
    assert (wanted(workload), request_of(workload, "node")) == ({"node": 2}, {"cpu": 2000})
    assert workload.ignored == ("the ClusterTrainingRuntime rt, which was not found",)


MODEL = {"modelFormat": {"name": "sklearn"}}
RUNTIMES = [
    serving_runtime("low", "1"),
    serving_runtime("high", "2", priority=2),
    serving_runtime("off", "8", priority=9, disabled=True),
    serving_runtime("newer", "9", priority=9, protocolVersions=["v2"]),
]


@pytest.mark.parametrize(
    ("predictor", "more", "cpu"),
    [
        pytest.param({"model": MODEL}, [], 2000, id="the highest priority"),
        pytest.param({"sklearn": {}}, [], 2000, id="the older spelling"),
        pytest.param({"model": MODEL | {"runtime": "low"}}, [], 1000, id="by name"),
        pytest.param({"model": MODEL | {"protocolVersion": "v2"}}, [], 9000, id="by protocol"),
        pytest.param(
            {"model": MODEL},
            [serving_runtime("own", "3", "ServingRuntime")],
            3000,
            id="the namespace's first",
        ),
        pytest.param(
            {"model": MODEL | {"resources": {"requests": {"cpu": 5}}}},
            [],
            5000,
            id="the model's own size",
        ),
    ],
)
def test_a_predictor_runs_in_its_runtime(predictor, more, cpu):
    workload = read([inference(predictor=predictor), *RUNTIMES, *more])
    assert (request_of(workload, "predictor"), workload.ignored) == (
        {"cpu": cpu, "memory": 2 * GI},
        (),
    )


def test_what_only_kserves_installation_knows_is_named():
    workload = read(
        inference("", predictor={"model": MODEL, "minReplicas": 3}, transformer=sized()["spec"])
    )
    assert wanted(workload) == {"predictor": 3, "transformer": 1}
    assert request_of(workload, "transformer") == {"cpu": 1000, "memory": 2 * GI}
    assert workload.ignored == (
        "KServe's own configuration, taken to be as shipped",
        "Knative's queue-proxy",
        "the serving runtime, which was not found",
    )
