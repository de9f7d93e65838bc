"""A running release is upgraded to this code. `-s` shows the stages."""

import asyncio

import pytest

from schedbus.runtime.tasks import stop
from tests.support.pipeline import SCHEDBUS
from tests.upgrade import released
from tests.upgrade.fleet import Fleet

pytestmark = [pytest.mark.long, pytest.mark.timeout(1200)]

OLD = ("old watcher", "old cache", "old reconciler")
NEW = ("new watcher", "new cache", "new reconciler")
# Side by side, the luck of the roster decides who has the pods. So in the stages after that, one
# new service has all its duties, between old ones that read what it writes. Each then gives them
# back, as in a rollback.
STAGES = (
    OLD + NEW,
    ("new watcher", "old cache", "old reconciler"),
    ("old watcher", "new cache", "old reconciler"),
    ("old watcher", "old cache", "new reconciler"),
    OLD + NEW,
    NEW,
)


@pytest.fixture
async def fleet(tmp_path_factory, pipeline, plane, api, redis_server):
    old = await asyncio.to_thread(released.install, tmp_path_factory.mktemp("released"))
    fleet = Fleet({"old": [old], "new": SCHEDBUS}, pipeline, plane, api, redis_server)
    await fleet.churn.seed()
    fleet.tasks = [
        asyncio.create_task(w) for w in (fleet.churn.run(), fleet.observer.keep_asking())
    ]
    yield fleet
    await stop(*fleet.tasks)
    await fleet.observer.close()


async def test_old_and_new_run_side_by_side_and_nothing_is_rebuilt(fleet):
    await fleet.become(*OLD)
    await fleet.prove()
    await fleet.command("old", "status", "--wait=60s")
    lineage = await fleet.lineage()
    assert {"pod", "node"} <= lineage.keys()

    for stage in STAGES:
        print(f"\n{', '.join(stage)}", end="")
        await fleet.become(*stage)
        await fleet.prove()
        now = await fleet.lineage()
        assert {kind: now.get(kind) for kind in lineage} == lineage, f"rebuilt under {stage}"

    async with fleet.churn.paused():
        for side in ("old", "new"):
            status = await fleet.command(side, "status", "--wait=60s")
            assert (status["ready"], status["problems"]) == (True, [])
        assert (await fleet.command("new", "verify", "--wait=30s"))["ok"]
