"""Refusals, lost replies, and a cache that is behind the API server."""

import asyncio

import pytest

from schedbus.kinds import POD, PODGROUP
from schedbus.model.volcano import GROUP_ANNOTATION
from schedbus_reconciler.podgroup.derive import MIN_MEMBER
from tests.podgroup.cluster import group_key, group_name, volcano_pod
from tests.support.objects import container, podgroup, replicaset
from tests.support.waiting import eventually


async def held(groups, method, path):
    """Create a pod, and hold one of the calls that it causes until the returned gate is set."""
    rule = groups.proxy.add(method, path, gate=asyncio.Event(), times=1)
    pod = await groups.create(volcano_pod("p"))
    await eventually(lambda: rule.hits)
    return pod, rule.gate


async def test_a_refused_group_backs_off_in_plain_sight_and_delays_no_other(groups):
    await groups.start(workers=1)
    bad = await groups.create(replicaset("bad"))
    refusal = groups.proxy.add(
        "POST",
        "/podgroups",
        when=lambda request: request.json["metadata"]["name"] == group_name(bad),
        status=400,
        message='admission webhook "volcano" denied the request: queue is closed',
    )
    waiting = await groups.create(volcano_pod("waiting", owner=bad))
    await eventually(lambda: len(groups.outcomes(result="error")) > 3)

    await groups.joined(await groups.create(volcano_pod("good")))
    assert [each.delay for each in groups.outcomes(result="error")[:4]] == [0.005, 0.01, 0.02, 0.04]
    assert (await groups.failing())[group_key(bad)].endswith('"volcano" denied the request')
    assert await groups.named_by(waiting) is None

    groups.proxy.rules.remove(refusal)
    await groups.joined(waiting, bad)


async def test_a_pod_that_cannot_be_patched_holds_up_no_sibling(groups):
    owner = await groups.create(replicaset("web"))
    await groups.create(volcano_pod("a", owner=owner))
    sibling = await groups.create(volcano_pod("b", owner=owner))
    groups.proxy.add("PATCH", "/pods/a$", status=403)
    await groups.start()

    await groups.joined(sibling, owner)
    assert "pods/a: 403" in (await eventually(groups.failing))[group_key(owner)]


async def test_a_group_that_already_exists_is_no_failure_and_is_put_right(groups):
    await groups.start(laggable=True)
    async with groups.lagging("podgroups"):
        pod, gate = await held(groups, "POST", "/podgroups")
        await groups.create(podgroup(group_name(pod), owner=pod, minMember=5))
        gate.set()
        await groups.joined(pod)
        await groups.of(pod, minMember=1)
    assert groups.calls("POST")[0].status == 409
    assert groups.outcomes(result="error") == []


async def test_an_owner_that_the_cache_lacks_is_fetched_and_never_guessed(groups):
    await groups.start(laggable=True)
    async with groups.lagging("replicasets"):
        groups.proxy.add("GET", "/replicasets/web$", status=500, times=3)
        owner = await groups.create(replicaset("web", annotations={MIN_MEMBER: "4"}))
        await groups.joined(await groups.create(volcano_pod("p", owner=owner)), owner)
    assert {each.json["spec"]["minMember"] for each in groups.calls("POST")} == {4}
    assert len(groups.outcomes(result="error")) == 3


async def test_a_scale_to_zero_is_confirmed_before_the_group_is_deleted(groups):
    await groups.start(laggable=True)
    owner, _ = await groups.workload(replicaset("web"))
    rule = groups.proxy.add("GET", "/replicasets/web$", gate=asyncio.Event())
    await groups.edit(owner, {"spec": {"replicas": 0}})
    await eventually(lambda: rule.hits)
    async with groups.lagging("replicasets"):
        await groups.edit(owner, {"spec": {"replicas": 1}})
        rule.gate.set()
        await groups.a_pass(group_key(owner))
    assert groups.calls("DELETE") == []


async def test_a_group_that_arrives_after_the_scale_to_zero_is_deleted(groups):
    await groups.start(laggable=True)
    async with groups.lagging("podgroups"):
        owner = await groups.create(replicaset("web"))
        pod = await groups.joined(await groups.create(volcano_pod("p", owner=owner)), owner)
        await groups.cached(await groups.edit(owner, {"spec": {"replicas": 0}}))
        await groups.delete(pod)
        await groups.pipeline.cached(POD, "default/p", lambda found: found is None)
        await groups.a_pass(group_key(owner))
    assert (await eventually(lambda: groups.actions("delete")))[0].key == group_key(owner)
    assert await groups.names() == set()


async def test_a_delete_spares_a_new_group_of_the_same_name(groups):
    await groups.start(laggable=True)
    owner, _ = await groups.workload(replicaset("web"))
    rule = groups.proxy.add("DELETE", gate=asyncio.Event())
    await groups.edit(owner, {"spec": {"replicas": 0}})
    await eventually(lambda: rule.hits)
    await groups.cached(await groups.edit(owner, {"spec": {"replicas": 1}}))
    await groups.delete(await groups.of(owner))
    new = await groups.create(podgroup(group_name(owner), owner=owner))

    rule.gate.set()

    assert await eventually(lambda: groups.calls("DELETE")[0].status) == 409
    assert (await groups.of(owner))["metadata"]["uid"] == new["metadata"]["uid"]


async def test_a_group_collected_with_its_pod_is_not_restored(groups):
    await groups.start(laggable=True)
    pod = await groups.joined(await groups.create(volcano_pod("p")))
    await groups.cached(pod, group := await groups.of(pod))
    async with groups.lagging("pods"):
        await groups.delete(pod)
        await groups.delete(group)
        await groups.pipeline.cached(PODGROUP, group_key(pod), lambda found: found is None)
        await groups.a_pass(group_key(pod))
    assert await groups.names() == set()


@pytest.mark.parametrize("meanwhile", ["replaced", "given a group", "deleted"])
async def test_a_late_patch_does_no_harm(groups, meanwhile):
    await groups.start()
    pod, gate = await held(groups, "PATCH", "/pods/p$")
    if meanwhile == "given a group":
        await groups.edit(pod, {"metadata": {"annotations": {GROUP_ANNOTATION: "mine"}}})
    else:
        await groups.delete(pod)
    if meanwhile == "replaced":
        await groups.create(volcano_pod("p", schedulerName="default-scheduler"))

    gate.set()

    assert (await eventually(lambda: groups.outcomes(group_key(pod))))[0].result == "success"
    if meanwhile != "deleted":
        assert await groups.named_by(pod) == (None if meanwhile == "replaced" else "mine")


async def test_an_edit_during_a_pass_is_not_lost(groups):
    await groups.start()
    owner = await groups.create(replicaset("web"))
    await groups.cached(owner)
    rule = groups.proxy.add("POST", "/podgroups", gate=asyncio.Event())
    await groups.create(volcano_pod("p", owner=owner))
    await eventually(lambda: rule.hits)

    await groups.cached(await groups.edit(owner, {"metadata": {"annotations": {MIN_MEMBER: "6"}}}))
    rule.gate.set()

    await groups.of(owner, minMember=6)
    assert groups.calls("POST")[0].json["spec"]["minMember"] == 1


async def test_a_wake_up_waits_for_the_cache(groups):
    pipeline = groups.pipeline
    pipeline.run("watcher")
    cache = pipeline.run("cache")
    await pipeline.synced()
    groups.run()
    owner, _ = await groups.workload(replicaset("web"))
    announced = await pipeline.listen("replicaset.updated.>")
    await cache.stop()

    await groups.edit(owner, {"metadata": {"annotations": {MIN_MEMBER: "6"}}})
    await eventually(lambda: announced)
    assert (await groups.a_pass(group_key(owner))).actions == []
    pipeline.run("cache")

    await groups.of(owner, minMember=6)


async def test_a_pods_secrets_reach_no_group_outcome_or_log(groups, capfd, caplog):
    await groups.start()
    groups.proxy.add("PATCH", "/pods/", status=422, message="env: hunter2 is invalid", times=1)
    main = container(env=[{"name": "PASSWORD", "value": "hunter2"}], args=["hunter2"])
    pod = volcano_pod("p", containers=[main], annotations={"example.com/token": "hunter2"})
    pod = await groups.joined(await groups.create(pod))
    await eventually(lambda: groups.actions("patch", "Pod"))

    assert "422" in groups.outcomes(result="error")[0].error
    seen = (groups.outcomes(), await groups.of(pod), capfd.readouterr(), caplog.text)
    assert "hunter2" not in repr(seen)
