"""Each policy from end to end, with kube-scheduler binding the pods."""

import pytest

from schedbus.model.resources import BROADCASTJOBS, NODES
from tests.broadcastjob.site import NAME, Job
from tests.broadcastjob.values import TAINT, TOLERATION, requiring
from tests.support.objects import broadcastjob, container, create, pod_spec
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("scheduler")

NEVER = {"type": "Never"}
RESTARTING = pod_spec(restartPolicy="OnFailure")


async def test_a_job_runs_once_on_each_node_that_fits_and_completes(site, node_agents):
    await node_agents()
    await site.start()
    batch = {"labels": {"pool": "batch"}}
    for name, options in {
        "fits": batch,
        "tolerated": batch | {"taints": [TAINT]},
        "other-pool": {},
        "tainted": batch | {"taints": [{"key": "spot", "effect": "NoExecute"}]},
        "cordoned": batch | {"unschedulable": True},
        "too-small": batch | {"cpu": "1"},
    }.items():
        await site.add_node(name, **options)
    template = pod_spec(
        containers=[container(resources={"limits": {"cpu": "2"}})],
        affinity=requiring({"key": "pool", "operator": "In", "values": ["batch"]}),
        tolerations=[TOLERATION],
    )

    job = await site.submit(template=template)

    status = await job.reaches(phase="completed", desired=2, active=0, succeeded=2, failed=0)
    await job.runs_on(["fits", "tolerated"])
    [condition] = status["conditions"]
    assert (condition["type"], condition["status"]) == ("Complete", "True")
    assert status["startTime"] <= status["completionTime"] == condition["lastProbeTime"]
    [event] = await job.told("JobComplete")
    assert (event["type"], event["source"]["component"]) == ("Normal", "broadcastjob-controller")
    assert await job.events("SuccessfulCreate")
    assert not await job.events("SuccessfulDelete")

    await site.add_node("late", **batch)
    await job.pass_again()
    await job.runs_on(["fits", "tolerated"])


async def test_parallelism_paces_a_job_and_pausing_holds_it(site):
    await site.start("abcde")
    job = await site.submit(parallelism="25%")
    await job.reaches(phase="running", desired=5, active=2)
    await job.runs_on("ab")

    await job.end("a")
    await job.runs_on("abc")

    await job.edit(paused=True)
    await job.reaches(phase="paused")
    await job.end("b")
    await job.reaches(phase="paused", active=1, succeeded=2)
    await job.runs_on("abc")

    await job.edit(paused=False)
    await job.runs_on("abcd")
    await job.reaches(phase="running", active=2)
    assert len(await job.told("Continue")) == 1

    await job.edit(parallelism=1)
    await job.told("TooManyActivePods")
    await job.runs_on("abcd")


async def test_never_serves_nodes_as_they_come_and_go(site):
    await site.start("a")
    job = await site.submit(completionPolicy=NEVER)
    await job.end("a")
    await job.reaches(phase="running", desired=1, succeeded=1)

    await site.add_node("b")
    await job.runs_on("ab")
    await job.reaches(desired=2, active=1)

    await site.api.delete(NODES, "a")
    await job.reaches(phase="running", desired=1)


@pytest.mark.parametrize("completion", ["Always", "Never"])
async def test_fail_fast_stops_the_other_pods_with_one_event(site, completion):
    await site.start("abcd")
    job = await site.submit(parallelism=3, completionPolicy={"type": completion})
    await job.runs_on("abc")

    await job.end("a", "Failed")

    status = await job.reaches(phase="failed", active=0)
    await job.runs_on("a", leaving="bc")
    await job.pass_again()
    assert [each["type"] for each in status["conditions"]] == ["Failed"]
    assert len(await job.told("failed pod is found")) == 1
    await job.told("SuccessfulDelete")
    await job.runs_on("a", leaving="bc")


async def test_continue_completes_despite_failed_and_restarting_pods(site):
    await site.start("abc")
    policy = {"type": "Continue", "restartLimit": 1}
    job = await site.submit(template=RESTARTING, parallelism=1, failurePolicy=policy)

    await job.end("a", "Failed")
    await job.restart("b", 1)
    await job.pass_again()
    await job.reaches(active=1, failed=1)
    await job.runs_on("ab")

    await job.restart("b", 2)
    await job.end("c")
    await job.reaches(phase="completed", active=0, succeeded=1, failed=2)


async def test_a_pod_over_its_restart_limit_is_deleted_when_it_fails_the_job(site):
    await site.start("ab")
    job = await site.submit(template=RESTARTING)
    await job.end("a")
    await job.restart("b", 1)
    await job.reaches(phase="failed", succeeded=1, failed=1)
    await job.runs_on("a", leaving="b")


async def test_pause_stays_paused_until_the_failed_pod_is_deleted(site):
    await site.start("abc")
    job = await site.submit(parallelism=2, failurePolicy={"type": "Pause"})
    await job.runs_on("ab")
    await job.end("a", "Failed")
    await job.reaches(phase="paused", failed=1)
    await job.end("b")
    await job.reaches(phase="paused", succeeded=1)
    await job.pass_again()
    await job.runs_on("ab")
    assert len(await job.told("Paused")) == 1
    assert not await job.events("Continue")

    await job.remove_pod("a")

    await job.reaches(phase="running", active=2, failed=0)
    await job.runs_on("abc")
    assert len(await job.told("Continue")) == 1


async def test_a_deadline_outlives_the_reconciler_and_redis_and_the_ttl_follows(site):
    await site.start("a")
    job = await site.submit()
    await job.runs_on("a")
    await job.reaches(phase="running", active=1)
    await site.reconciler.stop()
    await job.edit(completionPolicy={"activeDeadlineSeconds": 3})
    await site.pipeline.store.drop_everything()
    site.run()

    await job.reaches(phase="failed", active=0, failed=1)
    await job.runs_on("", leaving="a")
    assert len(await job.told("DeadlineExceeded")) == 1

    await job.edit(completionPolicy={"ttlSecondsAfterFinished": 1})
    await eventually(job.is_gone)

    async def forgotten():
        assert await site.pipeline.memory(NAME).fields() == []

    await eventually(forgotten)


async def test_a_cordon_deletes_an_active_pod_and_keeps_a_finished_one(site):
    await site.start("abc")
    job = await site.submit(completionPolicy=NEVER)
    await job.end("a")
    before = await job.runs_on("abc")

    for name in "ab":
        await site.edit_node(name, unschedulable=True)
    await job.runs_on("ac", leaving="b")
    await job.remove_pod("b")
    await job.reaches(desired=1, active=1, succeeded=1)

    for name in "ab":
        await site.edit_node(name, unschedulable=False)
    after = await job.runs_on("abc")
    same = [name for name in "abc" if after[name]["metadata"] == before[name]["metadata"]]
    assert same == ["a", "c"]


async def test_a_node_name_in_the_template_selects_that_node(site):
    await site.start("abc")
    job = await site.submit(template=pod_spec(node="b"))
    await job.reaches(desired=1, active=1)
    await job.runs_on("b")


async def test_pods_can_bypass_the_scheduler(site):
    await site.start("ab", assign_bcj_pods_by_scheduler=False)
    job = await site.submit(template=pod_spec(schedulerName="none-such"))
    await job.runs_on("ab")


async def test_a_job_made_again_under_its_name_ignores_the_old_pods(site):
    await site.start("a")
    old = await site.submit()
    await old.end("a", "Failed")
    await old.reaches(phase="failed")
    await site.api.delete(BROADCASTJOBS, old.key)

    new = await site.submit()

    await new.runs_on("a")
    await new.reaches(phase="running", active=1, failed=0)


async def test_a_job_that_is_being_deleted_starts_nothing(site):
    await site.start("ab")
    manifest = broadcastjob("sweep", parallelism=1)
    manifest["metadata"]["finalizers"] = ["example.com/hold"]
    job = Job(site, await create(site.api, manifest))
    await job.runs_on("a")
    await site.api.delete(BROADCASTJOBS, job.key)
    await job.end("a")
    await job.reaches(active=0, succeeded=1)
    await job.runs_on("a")


async def test_another_controllers_pods_are_counted_and_reported(site):
    await site.start("abc")
    await site.reconciler.stop()
    job = await site.submit()
    await job.add_foreign_pod("sweep-x7k2p", on="a")
    site.run()

    await job.runs_on("abc")
    await job.reaches(desired=3, active=3)
    await job.add_foreign_pod("sweep-q9z4m", on="b")
    [duplicate] = await job.told("DuplicatePodCreatedOnSameNode")

    [warning] = await job.told("ForeignPods")
    assert (warning["type"], duplicate["message"]) == ("Warning", "More than one pod is on b")
    assert "sweep-x7k2p" in warning["message"]
