"""Sync contexts, and their cleanup."""

import asyncio

import pytest

from schedbus.kinds import NODE, NRT
from tests.batchresource import example
from tests.batchresource.cluster import ON_NODE, ON_ZONES, ZEROED
from tests.support.objects import colocation
from tests.support.waiting import eventually


async def cleared(lender, *fields):
    def reported():
        assert sorted(each.key for each in lender.actions("delete", "SyncContext")) == list(fields)

    await eventually(reported)


@pytest.mark.parametrize("enabled", [True, False], ids=["colocation on", "colocation off"])
async def test_a_deleted_nrts_cleanup_is_retried_with_backoff_and_reported(lender, enabled):
    await lender.lending()
    if not enabled:
        await lender.delete(colocation())
        await lender.shows({}, ZEROED)
        await lender.cached(await lender.get(example.node()), await lender.get(example.nrt()))
        await lender.a_pass("n")
    lender.proxy.add("GET", "/noderesourcetopologies/n$", status=500, times=3)

    await lender.delete(example.nrt())

    await cleared(lender, "nrt/n")
    await lender.contexts("node/n")
    failures = [(each.attempt, each.delay) for each in lender.outcomes("n", "error")]
    assert failures == [(1, 0.005), (2, 0.01), (3, 0.02)]


async def test_a_deleted_node_clears_both_although_its_nrt_stays(lender):
    await lender.lending()
    await lender.delete(example.node())
    await cleared(lender, "node/n", "nrt/n")
    await lender.a_pass("n")
    await lender.contexts()


async def test_a_deleted_metric_clears_the_nodes_and_degrades_it(lender):
    await lender.lending()
    await lender.delete(example.metric())
    await cleared(lender, "node/n")
    await lender.shows({}, ZEROED)


async def test_deletes_that_no_reconciler_saw_are_cleaned_up(lender):
    replica = await lender.lending()
    await replica.stop()
    for each in (example.node(), example.nrt(), example.metric()):
        await lender.delete(each)
    for kind in (NODE, NRT):
        await lender.pipeline.cached(kind, "n", lambda found: found is None)
    await lender.pipeline.store.command(
        "DEL", lender.pipeline.store.key("queue", "batchresource", "meta")
    )

    lender.run()

    await lender.contexts()


async def test_a_new_uid_does_not_inherit_the_old_ones_context(lender):
    replica = await lender.lending()
    old = await lender.get(example.nrt())
    assert (await lender.contexts("nrt/n", "node/n"))[0].uid == old["metadata"]["uid"]
    await replica.stop()
    await lender.delete(old)
    # So close to the right values that a context would hold the write back.
    for entry in old["zones"][0]["resources"]:
        entry.update({field: "1799" for field in entry if entry[field] == "1800"})
    new = await lender.create(example.nrt() | {"zones": old["zones"]})
    await lender.cached(new)

    lender.run()

    await lender.shows(zones=ON_ZONES)
    await cleared(lender, "nrt/n")
    assert (await lender.contexts("nrt/n", "node/n"))[0].uid == new["metadata"]["uid"]


async def test_a_late_write_does_not_land_on_a_new_node_of_the_same_name(lender):
    await lender.lending()
    rule = lender.proxy.add("PATCH", "/nodes/n/status", gate=asyncio.Event())
    await lender.report(cpu="4")
    await eventually(lambda: rule.hits)
    await lender.delete(example.node())
    new = await lender.create(example.node())
    await lender.cached(new, await lender.report())

    rule.gate.set()

    await lender.shows(ON_NODE)
    assert lender.calls("PATCH", "/nodes/n/status")[1].status == 409
    await cleared(lender, "node/n", "nrt/n")
    assert (await lender.contexts("node/n", "nrt/n"))[0].uid == new["metadata"]["uid"]


async def test_contexts_come_back_after_redis_is_emptied(lender):
    await lender.lending()
    before = await lender.contexts("node/n", "nrt/n")
    await lender.pipeline.store.drop_everything()
    after = await lender.contexts("node/n", "nrt/n")
    assert [(each.uid, each.values) for each in after] == [(e.uid, e.values) for e in before]


async def test_nodes_are_served_without_the_nrt_kind(lender):
    await lender.seed()
    await lender.create(colocation())
    await lender.start(kinds=("pod", "node", "nodemetric", "colocation"))
    await lender.shows(ON_NODE, [{}, {}])
