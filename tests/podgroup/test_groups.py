"""Groups made and kept up through the whole pipeline."""

import asyncio
import json

import pytest

from schedbus.model.resources import PODGROUPS, PODS
from schedbus.model.volcano import GROUP_ANNOTATION
from schedbus_reconciler.podgroup.derive import MIN_MEMBER, QUEUE, TOPOLOGY_TIER
from tests.podgroup.cluster import group_key, group_name, volcano_pod
from tests.support.objects import manifest, pod_spec, podgroup, replicaset, statefulset
from tests.support.waiting import eventually


def min_member(count):
    return {"metadata": {"annotations": {MIN_MEMBER: str(count)}}}


def job_of(members):
    spec = {"template": {"spec": pod_spec(restartPolicy="Never")}}
    return manifest("batch/v1", "Job", "j", "default", None, {MIN_MEMBER: str(members)}, spec=spec)


def pods_queue(name):
    return {"metadata": {"annotations": {QUEUE: name}}}


async def test_a_bare_pod_costs_two_calls_and_other_pods_none(groups):
    await groups.start(scheduler_name=("volcano", "gang"))
    others = [
        await groups.create(volcano_pod("plain", schedulerName="default-scheduler")),
        await groups.create(volcano_pod("own", annotations={GROUP_ANNOTATION: "mine"})),
    ]
    annotations = {QUEUE: "research", TOPOLOGY_TIER: "-1", "volcano.sh/preemptable": "true"}
    pod = await groups.create(volcano_pod("p", schedulerName="gang", annotations=annotations))

    group = await groups.of(pod, minMember=1, queue="research", networkTopology={"mode": "hard"})
    assert group["spec"]["minResources"]["requests.cpu"] == "500m"
    assert group["status"] == {"phase": "Pending"}
    assert group["metadata"]["annotations"] == {"volcano.sh/preemptable": "true"}
    assert group["metadata"]["ownerReferences"][0]["uid"] == pod["metadata"]["uid"]

    await groups.cached(await groups.joined(pod), group)
    await groups.a_pass(group_key(pod))
    assert [each.method for each in groups.calls()] == ["POST", "PATCH"]
    assert [await groups.named_by(each) for each in others] == [None, "mine"]


async def test_an_owners_edits_land_and_only_in_what_we_derive(groups):
    await groups.start()
    annotations = {MIN_MEMBER: "2", "volcano.sh/note": "x"}
    owner, _ = await groups.workload(replicaset("web", annotations=annotations))
    group = await groups.of(owner, minMember=2)
    theirs = {
        "metadata": {"labels": {"team": "a"}, "annotations": {"volcano.sh/theirs": "y"}},
        "spec": {"minTaskMember": {"ps": 1}},
        "status": {"phase": "Running"},
    }
    await groups.edit(group, theirs)

    await groups.edit(
        owner, {"metadata": {"annotations": {MIN_MEMBER: "3", "volcano.sh/note": None}}}
    )

    group = await groups.of(owner, minMember=3, minTaskMember={"ps": 1})
    assert group["spec"]["minResources"]["cpu"] == "1500m"
    assert group["metadata"]["annotations"] == {"volcano.sh/theirs": "y"}
    assert (group["metadata"]["labels"], group["status"]) == ({"team": "a"}, {"phase": "Running"})


async def test_a_queue_follows_the_pod_until_something_else_sets_it(groups):
    await groups.start()
    owner, pod = await groups.workload(replicaset("web"))
    for name in ("first", "second"):
        await groups.edit(pod, pods_queue(name))
        group = await groups.of(owner, queue=name)

    await groups.edit(group, {"spec": {"queue": "moved"}})
    await groups.cached(await groups.edit(pod, pods_queue("third")))
    await groups.edit(owner, min_member(4))

    assert (await groups.of(owner, minMember=4))["spec"]["queue"] == "moved"


async def test_a_group_that_is_edited_or_deleted_comes_back(groups):
    await groups.start()
    pod = await groups.joined(await groups.create(volcano_pod("p")))
    group = await groups.edit(await groups.of(pod), {"spec": {"minMember": 7}})
    await groups.of(pod, minMember=1)

    await groups.delete(group)
    assert (await groups.of(pod))["metadata"]["uid"] != group["metadata"]["uid"]

    await groups.edit(pod, {"metadata": {"annotations": {GROUP_ANNOTATION: None}}})
    await groups.joined(pod)


async def test_workloads_with_the_same_labels_keep_their_own_pods(groups):
    await groups.start()
    await groups.create(manifest("v1", "Namespace", "podgroup-twin"))
    here, _ = await groups.workload(statefulset("db"), labels={"app": "db"}, cpu="1")
    there, _ = await groups.workload(
        statefulset("db", namespace="podgroup-twin"),
        namespace="podgroup-twin",
        labels={"app": "db"},
        cpu="3",
    )
    for owner, cpu in ((here, "2"), (there, "6")):
        await groups.edit(owner, min_member(2))
        assert (await groups.of(owner, minMember=2))["spec"]["minResources"]["cpu"] == cpu


@pytest.mark.parametrize(("inherit", "expected"), [(True, 3), (False, 1)])
async def test_a_jobs_group_is_sized_from_a_live_pod(groups, inherit, expected):
    job = await groups.create(job_of(3))
    done = await groups.create(
        volcano_pod("a", owner=job, cpu="9") | {"status": {"phase": "Succeeded"}}
    )
    await groups.create(volcano_pod("b", owner=job, cpu="1"))

    await groups.start(inherit_owner_annotations=inherit)

    await groups.joined(done, job)
    group = await groups.of(job, minMember=expected)
    assert group["spec"]["minResources"]["cpu"] == str(expected)
    assert bool(groups.calls("GET", "/jobs/")) is inherit


async def test_a_resync_takes_in_a_jobs_edit_and_passes_over_users_groups(groups):
    job = await groups.create(podgroup("mine"), job_of(2))
    await groups.create(volcano_pod("p", owner=job))
    await groups.start(resync=1)
    for members in (3, 4):
        await groups.edit(job, min_member(members))
        await groups.of(job, minMember=members)
    await eventually(lambda: len(groups.outcomes()) > 6)
    assert {each.key for each in groups.outcomes()} == {group_key(job)}


async def test_a_pod_whose_owner_is_gone_gets_a_group_of_one(groups):
    old = await groups.create(replicaset("web"))
    pod = await groups.create(volcano_pod("p", owner=old))
    await groups.delete(old)
    await groups.create(replicaset("web", annotations={MIN_MEMBER: "5"}))

    await groups.start()

    await groups.joined(pod, old)
    await groups.of(old, minMember=1)


async def test_a_dry_run_reports_diffs_and_writes_nothing(groups):
    fresh = await groups.create(volcano_pod("fresh"))
    idle = await groups.create(replicaset("idle", replicas=0))
    await groups.create(podgroup(group_name(idle), owner=idle))
    await groups.start(dry_run=True)

    outcome = (await eventually(lambda: groups.outcomes(group_key(fresh))))[0]
    create, annotate = outcome.actions
    assert outcome.dry_run
    assert (create.verb, create.diff["spec.minMember"]) == ("create", (None, 1))
    assert annotate.diff == {f"metadata.annotations.{GROUP_ANNOTATION}": (None, group_name(fresh))}
    assert (await eventually(lambda: groups.actions("delete")))[0].key == group_key(idle)

    # Volcano's controller gets round to the pod, and disagrees.
    await groups.create(podgroup(group_name(fresh), owner=fresh, minMember=2))
    amend = (await eventually(lambda: groups.actions("patch", "PodGroup")))[0]
    assert amend.diff["spec.minMember"] == (2, 1)
    assert groups.proxy.writes == []


@pytest.mark.timeout(900)
@pytest.mark.parametrize("count", [20, pytest.param(1000, marks=pytest.mark.long)])
async def test_replicas_make_exactly_one_group_for_each_owner(groups, count):
    groups.proxy.add(delay=0.05)
    await groups.start(workers=4, kube_api_qps=0)
    groups.run(workers=4, kube_api_qps=0)
    room = asyncio.Semaphore(8)

    async def start_owner(index):
        async with room:
            owner = await groups.create(replicaset(f"w{index}", replicas=3))
            await groups.create(*(volcano_pod(f"w{index}-{n}", owner=owner) for n in range(3)))
            return group_name(owner)

    names = await asyncio.gather(*map(start_owner, range(count)))

    async def all_joined():
        pods = [each["metadata"] for each in await groups.api.list(PODS)]
        found = [each.get("annotations", {}).get(GROUP_ANNOTATION, "") for each in pods]
        assert sorted(found) == sorted(names * 3)

    await eventually(all_joined, timeout=max(count / 2, 60), interval=max(count / 500, 0.1))
    assert sorted(g["metadata"]["name"] for g in await groups.api.list(PODGROUPS)) == sorted(names)
    assert groups.outcomes(result="error") == []


async def test_a_pass_reads_an_owners_oldest_pod_and_those_that_join(groups):
    await groups.start()
    owner, first = await groups.workload(replicaset("big", replicas=9))
    uid, cache = owner["metadata"]["uid"], groups.pipeline.cache
    for name in ("big-1", "big-2"):
        await groups.cached(
            await groups.joined(await groups.create(volcano_pod(name, owner=owner)), owner)
        )
    await groups.pipeline.services[-1].stop()
    await groups.cached(await groups.create(volcano_pod("big-3", owner=owner)))

    async def front():
        oldest, others = await cache.front_of(uid)
        return oldest and oldest.metadata.name, [each.metadata.name for each in others]

    assert await front() == ("big-0", ["big-3"])
    await groups.cached(await groups.edit(first, {"status": {"phase": "Succeeded"}}, "status"))
    assert await front() == ("big-1", ["big-3"])

    # A cache of 0.1 keeps no such index, and drops the word that there is one.
    await groups.pipeline.stop()
    state = groups.pipeline.store.key("state")
    stored = json.loads(await groups.pipeline.store.command("HGET", state, "pod"))
    del stored["linedUp"]
    await groups.pipeline.store.command("HSET", state, "pod", json.dumps(stored))
    assert await front() == (None, ["big-0", "big-1", "big-2", "big-3"])
