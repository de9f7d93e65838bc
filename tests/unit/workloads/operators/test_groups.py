import pytest

from schedbus.model.errors import InputError
from tests.support.clusters import resident
from tests.support.objects import node
from tests.unit.workloads.catalogue import (
    AFTER_DATA,
    EXCLUSIVE,
    job_set,
    jobs,
    leader_workers,
)
from tests.unit.workloads.samples import (
    annotated,
    answer_on,
    read,
    wanted,
)

POOLS = [node(f"{pool}{i}", cpu="4", labels={"pool": pool}) for pool in "ab" for i in range(2)]
BY_POOL = {EXCLUSIVE: "pool"}


def test_an_exclusive_job_takes_a_pool():
    assert answer_on(POOLS, job_set(jobs()), together=True).replicas == 8
    answer = answer_on(POOLS, job_set(jobs(), annotations=BY_POOL))
    assert (answer.replicas, answer.exact, answer.ignored) == (2, True, [])
    assert not answer_on(POOLS, job_set(jobs(replicas=3), annotations=BY_POOL)).fits


def test_one_replicated_job_may_be_exclusive_and_then_keeps_the_others_out():
    alone = jobs("alone")
    alone["template"] = annotated(alone["template"], annotations=BY_POOL)
    assert answer_on(POOLS, job_set(alone, jobs("rest", 8))).fits
    assert not answer_on(POOLS, job_set(alone, jobs("rest", 9))).fits


@pytest.mark.parametrize(("priority", "sets"), [("0", 1), ("7", 2)])
def test_a_pool_with_a_job_of_the_same_priority_is_taken(priority, sets):
    labels = {"jobset.sigs.k8s.io/job-key": "other", "jobset.sigs.k8s.io/priority": priority}
    cluster = [*POOLS, resident("other", "a0", namespace="elsewhere", labels=labels)]
    assert answer_on(cluster, job_set(jobs(), annotations=BY_POOL)).replicas == sets


def test_by_the_node_selector_strategy_each_job_needs_nodes_labelled_for_it():
    def labelled_for(index):
        label = {"alpha.jobset.sigs.k8s.io/namespaced-job": f"default_app-w-{index}"}
        taint = {"key": "alpha.jobset.sigs.k8s.io/no-schedule", "effect": "NoSchedule"}
        return node(f"n{index}", labels=label, taints=[taint])

    strategy = BY_POOL | {"alpha.jobset.sigs.k8s.io/node-selector": "true"}
    two = job_set(jobs(replicas=2), annotations=strategy)
    assert answer_on([*POOLS, labelled_for(0), labelled_for(1)], two).replicas == 1
    assert answer_on([*POOLS, labelled_for(0), labelled_for(2)], two).replicas == 0


def test_jobs_that_never_run_beside_the_largest_are_named_and_not_counted():
    beside = [{"name": "train", "status": "Ready"}]
    steps = job_set(
        jobs("data"), jobs("train", 8, dependsOn=AFTER_DATA), jobs("watch", dependsOn=beside)
    )
    assert wanted(read(steps)) == {"train": 8, "watch": 2}
    assert read(steps).ignored == ("jobset/app:data, which runs at another time",)
    assert wanted(read(steps, names=["app:data"])) == {"data": 2}
    with pytest.raises(InputError, match="circle"):
        read(job_set(jobs("data", dependsOn=AFTER_DATA)))


@pytest.mark.parametrize(
    ("groups", "size", "topology", "sets"),
    [(1, 3, None, 5), (1, 3, "pool", 2), (2, 8, "pool", 1), (1, 9, "pool", 0), (3, 1, "pool", 0)],
)
def test_a_leader_and_its_workers_take_one_pool(groups, size, topology, sets):
    assert answer_on(POOLS, leader_workers(groups, size, topology)).replicas == sets
