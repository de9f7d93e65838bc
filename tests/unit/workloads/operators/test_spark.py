import pytest

from schedbus.model.errors import InputError
from tests.support.objects import node
from tests.unit.workloads.catalogue import (
    deployment,
    spark,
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


def test_spark_counts_in_a_set():
    files = [deployment(1), spark(executor={"cores": 9})]
    answer = answer_on([node("a", cpu="4")], files, together=True)
    assert (answer.replicas, answer.shortfall.components) == (
        0,
        {"sparkapplication/etl:executor": 1},
    )


OFF_HEAP = {"spark.memory.offHeap.enabled": "true", "spark.memory.offHeap.size": "1g"}


@pytest.mark.parametrize(
    ("spec", "mebibytes"),
    [
        ({}, 1024 + 384),
        ({"executor": {"memory": "10g"}}, 10240 + 1024),
        ({"executor": {"memory": "10g"}, "type": "Python"}, 10240 + 4096),
        ({"executor": {"memory": "10g"}, "memoryOverheadFactor": "0.5"}, 10240 + 5120),
        ({"executor": {"memory": "512m", "memoryOverhead": "100"}}, 612),
        ({"sparkConf": {"spark.executor.memory": "2GB"} | OFF_HEAP}, 2048 + 384 + 1024),
        ({"sparkConf": {"spark.executor.pyspark.memory": "1g"}, "type": "Python"}, 2048 + 409),
    ],
)
def test_memory_is_the_heap_and_its_overhead(spec, mebibytes):
    assert request_of(read(spark(**spec)), "executor")["memory"] == mebibytes * 2**20


@pytest.mark.parametrize(
    ("spec", "executors"),
    [
        ({}, 1),
        ({"sparkConf": {"spark.executor.instances": "5"}}, 5),
        ({"sparkConf": {"spark.executor.instances": "5"}, "executor": {"instances": 3}}, 3),
        ({"dynamicAllocation": {"enabled": True}}, 0),
        ({"dynamicAllocation": {"enabled": True, "minExecutors": 2, "initialExecutors": 4}}, 4),
    ],
)
def test_how_many_executors_start(spec, executors):
    assert wanted(read(spark(**spec))) == {"driver": 1, "executor": executors}


def test_the_webhooks_additions_are_made():
    executor = {
        "cores": 4,
        "coreRequest": "1500m",
        "gpu": {"name": "nvidia.com/gpu", "quantity": 2},
        "hostNetwork": True,
        "nodeSelector": {"b": "2"},
        "tolerations": [{"key": "gpu"}],
        "sidecars": sized("500m")["spec"]["containers"],
    }
    workload = read(spark(executor=executor, nodeSelector={"a": "1"}, batchScheduler="volcano"))
    spec = pod_of(workload, "executor").spec
    assert request_of(workload, "executor") == {
        "cpu": 2000,
        "memory": 1408 * 2**20,
        "nvidia.com/gpu": 2,
    }
    assert (spec.node_selector, spec.tolerations[0].key) == ({"a": "1", "b": "2"}, "gpu")
    assert (spec.scheduler_name, ports_of(workload, "executor")) == ("volcano", [7079])
    assert pod_of(workload, "driver").spec.node_selector == {"a": "1"}


def test_kubernetes_units_are_not_sparks():
    with pytest.raises(InputError, match=r"spec\.driver\.memory: must be a size as Spark writes"):
        read(spark(driver={"memory": "4Gi"}))
