"""Remove the cause that was named, and the real scheduler and controllers say if it was the one."""

import asyncio
from collections import Counter, defaultdict
from datetime import UTC, datetime

import pytest

from schedbus import NotReadyError
from schedbus.model.resources import PODS, REPLICASETS
from schedbus.model.waiting import CAUSE_CODES
from tests.support.objects import create, locate, namespace
from tests.support.waiting import eventually
from tests.waiting.cases import SHARED, cure, generate


async def build(api, case):
    for each in [namespace(case.name), *case.nodes, *case.objects]:
        await create(api, each)
    if case.guard:
        await create(api, case.guard)
    if case.guard and case.guard["kind"] == "ResourceQuota":

        async def is_counted():
            return (await api.get(*locate(case.guard)))["status"].get("used")

        await eventually(is_counted)


async def pods_by_case(api):
    found = defaultdict(list)
    for each in await api.list(PODS, labelSelector="app=work"):
        found[each["metadata"]["namespace"]].append(each)
    return found


async def settle(api, cases):
    """Until the controllers have made what they may, and the scheduler has tried it."""

    def is_judged(pod, case):
        status = pod["status"]
        is_nominated = status.get("nominatedNodeName") or not case.preempts
        return pod["spec"].get("nodeName") or (status.get("conditions") and is_nominated)

    async def is_settled():
        pods = await pods_by_case(api)
        sets = {each["metadata"]["namespace"]: each for each in await api.list(REPLICASETS)}
        for case in cases:
            assert len(pods[case.name]) == (0 if case.guard else case.replicas), case
            assert all(is_judged(each, case) for each in pods[case.name]), case
            if case.kind == "Deployment":
                assert case.name in sets
                assert bool(sets[case.name]["status"].get("conditions")) == bool(case.guard), case

    await eventually(is_settled, timeout=120, interval=1)


async def listing(pipeline):
    """One that has every change so far."""
    now = datetime.now(UTC)

    async def is_current():
        try:
            found = await pipeline.client.pending()
        except NotReadyError:
            return None
        return found if found.as_of > now else None

    return {each.namespace: each for each in (await eventually(is_current, interval=1)).items}


async def wake(api, case):
    """A controller whose pods were refused would back off for minutes."""
    resource = REPLICASETS if case.kind == "Deployment" else locate(case.work())[0]
    for each in await api.list(resource, case.name):
        key = f"{case.name}/{each['metadata']['name']}"
        await api.patch(resource, key, {"metadata": {"annotations": {"at": str(datetime.now())}}})


@pytest.mark.parametrize(
    "count", [80, pytest.param(200, marks=[pytest.mark.long, pytest.mark.timeout(900)])]
)
async def test_each_cause_is_the_one_whose_removal_helps(
    count, api, pipeline, scheduler, controller_manager
):
    cases, named = [generate(seed) for seed in range(count)], Counter()
    await asyncio.gather(*(create(api, each) for each in SHARED))
    await asyncio.gather(*(build(api, case) for case in cases))
    await asyncio.gather(*(create(api, case.work()) for case in cases))
    await pipeline.start(stale_after=15)
    listed = {}

    async def step(case, item):
        assert (item.kind, item.name, item.ignored) == (case.kind, "work", []), item
        assert item.cause.code in listed.get(case.name, CAUSE_CODES), (item, listed[case.name])
        answer = await pipeline.client.why(f"{case.kind}/work", namespace=case.name)
        assert answer.cause.code == item.cause.code
        named[answer.cause.code] += 1
        listed[case.name] = [each.code for each in answer.others]
        await cure(api, case, answer.cause)
        if answer.cause.code in ("admission", "quota"):
            await wake(api, case)

    waiting = cases
    while waiting:
        await settle(api, waiting)
        items = await listing(pipeline)
        held = [
            case for case in waiting if case.name in items and items[case.name].cause.code != "none"
        ]
        assert listed or held == cases, "each waits at first, and has a cause"
        pods = await pods_by_case(api)
        assert not [
            case for case in held if any(e["spec"].get("nodeName") for e in pods[case.name])
        ]
        for case in held:
            await step(case, items[case.name])
        waiting = held

    async def all_run():
        pods = await pods_by_case(api)
        bound = {name: sum("nodeName" in e["spec"] for e in own) for name, own in pods.items()}
        assert bound == {case.name: case.replicas for case in cases}

    await eventually(all_run, interval=0.5)
    print(dict(named))
    assert named.keys() == set(CAUSE_CODES) - {"gang", "queue", "none"}
