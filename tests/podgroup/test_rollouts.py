"""With Kubernetes' own workload controllers and garbage collector."""

import pytest

from schedbus.model.resources import PODS, REPLICASETS
from schedbus_reconciler.podgroup.derive import MIN_MEMBER
from tests.podgroup.cluster import group_name
from tests.support.objects import container, deployment, podgroup, statefulset
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("controller_manager")


async def test_only_a_live_workload_has_a_group(groups):
    await groups.start()
    web = deployment("web", replicas=2, annotations={MIN_MEMBER: "2"}, schedulerName="volcano")
    web["spec"]["strategy"] = {"type": "Recreate"}
    await groups.create(web)
    db = await groups.create(statefulset("db", schedulerName="volcano"))
    await groups.create(podgroup("mine", owner=db), podgroup("podgroup-mine", owner=db))
    others = {"mine", "podgroup-mine", group_name(db)}

    async def rolled_out(revisions):
        async def check():
            sets = await groups.api.list(REPLICASETS)
            live = [each for each in sets if each["spec"]["replicas"]]
            assert (len(sets), len(live)) == (revisions, 1)
            assert await groups.names() == others | {group_name(live[0])}
            return live[0]

        return await eventually(check)

    await rolled_out(1)
    for cpus in (1, 2, 3):
        template = {"spec": {"containers": [container(cpu=str(cpus))]}}
        await groups.edit(web, {"spec": {"template": template}})
        group = await groups.of(await rolled_out(cpus + 1), minMember=2)
        assert group["spec"]["minResources"]["cpu"] == str(2 * cpus)

    await groups.edit(db, {"spec": {"replicas": 0}})
    others.remove(group_name(db))
    await rolled_out(4)

    await groups.edit(db, {"spec": {"replicas": 1}})
    await groups.of(db)

    await groups.delete(web)
    await groups.delete(db)

    async def collected():
        assert (await groups.names(), await groups.api.list(PODS)) == (set(), [])

    await eventually(collected)
