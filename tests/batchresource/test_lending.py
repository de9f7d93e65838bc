"""Values written and withdrawn through the whole pipeline."""

import asyncio
import json

from schedbus.kinds import COLOCATION, NODEMETRIC
from schedbus.model.koordinator import BATCH_CPU, BATCH_MEMORY, CONFIG_KEY
from schedbus.store.verdicts import Verdicts
from schedbus_reconciler.batchresource.annotations import ORIGIN
from schedbus_reconciler.batchresource.config import CPU_RATIO_LABEL
from tests.batchresource import example
from tests.batchresource.cluster import ON_NODE, ON_ZONES, ZEROED
from tests.batchresource.example import batch
from tests.support import objects
from tests.support.objects import colocation
from tests.support.waiting import eventually


async def origin(lender):
    return json.loads((await lender.get(example.node()))["metadata"]["annotations"][ORIGIN])


async def test_the_example_is_written_once_and_withdrawn_when_colocation_goes_off(lender):
    await lender.lending()

    assert [each.path.split("/")[-2:] for each in lender.calls("PATCH")] == [
        ["noderesourcetopologies", "n"],
        ["n", "status"],
    ]
    assert await origin(lender) == {"resources": ON_NODE}
    assert (await lender.get(example.nrt()))["attributes"][0]["value"] == "pfp0v001"
    calls = len(lender.calls())
    assert (await lender.a_pass("n")).actions == []
    assert len(lender.calls()) == calls

    await lender.configure(enable=False)
    await lender.shows({}, ZEROED)
    assert await origin(lender) == {"resources": batch("0", "0")}


async def test_each_kind_wakes_the_node(lender):
    await lender.lending()
    await lender.report(cpu="4")
    await lender.shows(batch("3600", "11Gi"), [batch("0", "512Mi"), ON_ZONES[1]])

    await lender.edit(example.node(), {"metadata": {"labels": {CPU_RATIO_LABEL: "0.8"}}})
    await lender.shows(batch("6800", "11Gi"))

    await lender.configure(batchMemoryThresholdPercent=10)
    await lender.shows(batch("6800", "4Gi"))

    await lender.edit(example.nrt(), {"zones": example.nrt(zones=1)["zones"]})
    await lender.shows(zones=[batch("400", "0")])

    # As a kubelet does when it registers again.
    zeroes = dict.fromkeys(("capacity", "allocatable"), batch("0", "0"))
    await lender.edit(example.node(), {"status": zeroes}, "status")
    await lender.shows(batch("6800", "4Gi"))


async def test_a_small_drift_is_written_exactly_once_it_is_due(lender):
    await lender.lending()
    stamps = await lender.contexts("node/n", "nrt/n")

    await lender.cached(await lender.report(cpu="2100m"))
    outcome = await lender.a_pass("n")
    assert (outcome.actions, outcome.result) == ([], "requeue_after")
    assert outcome.delay <= 300
    assert await lender.contexts("node/n", "nrt/n") == stamps

    await lender.configure(updateTimeThresholdSeconds=2)
    await lender.shows(batch("5500", "11Gi"), [batch("1700", "512Mi"), ON_ZONES[1]])


async def test_a_metric_degrades_at_its_deadline_with_no_event(lender):
    await lender.lending()
    await lender.report(age=15 * 60 - 3)
    await lender.shows({}, ZEROED)

    await lender.report()
    await lender.shows(ON_NODE, ON_ZONES)

    await lender.edit(example.metric(), {"status": {"nodeMetric": None}}, "status")
    await lender.shows({}, ZEROED)


async def test_with_no_configmap_only_our_own_values_go_even_if_redis_forgot(lender):
    replica = await lender.lending()
    await replica.stop()
    theirs = batch("7", "9")
    await lender.create(
        example.node("other", extended=theirs), objects.nrt("other", [objects.zone(0, theirs)])
    )
    overwritten = {field: {BATCH_MEMORY: "1Gi"} for field in ("capacity", "allocatable")}
    await lender.edit(example.node(), {"status": overwritten}, "status")
    await lender.delete(colocation())
    await lender.pipeline.store.drop_everything()

    lender.run()

    await lender.shows({BATCH_MEMORY: "1Gi"}, ZEROED)
    await lender.a_pass("other")
    assert (await lender.on_node("other"), await lender.on_zones("other")) == (theirs, [theirs])
    assert lender.calls(path="/other") == []


async def test_a_bad_config_is_shown_and_the_last_good_one_holds(lender):
    await lender.lending()
    await lender.a_pass(CONFIG_KEY)
    await lender.configure(degradeTimeMinutes=0, cpuReclaimThresholdPercent=90)
    assert "degradeTimeMinutes is 0" in (await eventually(lender.failing))[CONFIG_KEY]
    await lender.report(cpu="4")
    await lender.shows(batch("3600", "11Gi"))

    await lender.pipeline.memory("batchresource").delete("config")
    await lender.cached(await lender.report(cpu="1"))
    assert (await lender.a_pass("n")).actions == []

    await lender.configure()
    await lender.shows(batch("6600", "11Gi"))
    await lender.a_pass(CONFIG_KEY)
    assert CONFIG_KEY not in await lender.failing()


async def test_a_fraction_of_a_byte_over_three_zones_is_accepted(lender):
    await lender.create(
        colocation(memoryCalculatePolicy="request"),
        example.node(),
        objects.pod("odd", node="n", cpu="1", memory="0.1Gi"),
        objects.nodemetric("n"),
        example.nrt(zones=3),
    )
    await lender.start()
    await lender.shows(batch("7600", "25662429594"), [batch("4132", "13207024436")] * 3)


async def test_a_refused_nrt_write_is_retried_and_does_not_hold_up_the_node(lender):
    refusal = lender.proxy.add("PATCH", "/noderesourcetopologies/", status=403)
    await lender.seed()
    await lender.create(colocation())
    await lender.start()

    await lender.shows(ON_NODE, [{}, {}])
    await lender.contexts("node/n")
    assert "403" in (await eventually(lender.failing))["n"]

    lender.proxy.rules.remove(refusal)
    await lender.shows(zones=ON_ZONES)


async def test_nothing_is_withdrawn_on_the_word_of_a_lagging_cache(lender):
    await lender.create(example.node(extended=ON_NODE), example.pod_a(), example.pod_b())
    await lender.start(laggable=True)
    async with lender.lagging("nodemetrics"):
        await lender.create(example.metric(), colocation())
        await lender.pipeline.cached(COLOCATION, CONFIG_KEY)
        await lender.a_pass("n")
        assert await lender.pipeline.cache.get(NODEMETRIC, "n") is None
        assert await lender.on_node() == ON_NODE


async def test_a_write_is_undone_before_the_cache_has_shown_it(lender):
    await lender.lending(laggable=True)
    async with lender.lagging("noderesourcetopologies"):
        await lender.report(cpu="4")
        await lender.shows(zones=[batch("0", "512Mi"), ON_ZONES[1]])
        await lender.report()
        await lender.shows(zones=ON_ZONES)


async def test_a_late_write_cannot_undo_the_agents(lender):
    await lender.lending()
    rule = lender.proxy.add("PATCH", "/noderesourcetopologies/", gate=asyncio.Event())
    await lender.report(cpu="4")
    await eventually(lambda: rule.hits)
    zones = (await lender.get(example.nrt()))["zones"]
    zones[1]["resources"][0]["available"] = "3"
    await lender.edit(example.nrt(), {"zones": zones})

    rule.gate.set()

    await lender.shows(zones=[batch("0", "512Mi"), ON_ZONES[1]])
    assert (await lender.get(example.nrt()))["zones"][1] == zones[1]


async def test_a_dry_run_reports_diffs_and_keeps_contexts_of_its_own(lender):
    await lender.seed()
    await lender.create(colocation())
    koordinators = {field: {BATCH_CPU: "4600"} for field in ("capacity", "allocatable")}
    await lender.edit(example.node(), {"status": koordinators}, "status")
    await lender.start(dry_run=True)

    outcome = (await eventually(lambda: lender.outcomes("n")))[0]
    zones, node = outcome.actions
    assert outcome.dry_run
    assert zones.diff[f"zones.node-1.{BATCH_CPU}.available"] == (None, 3800)
    assert node.diff[f"status.allocatable.{BATCH_CPU}"] == (4600, 5600)
    await lender.contexts("node/n", "nrt/n", dry_run=True)
    await lender.contexts()
    assert lender.proxy.writes == []


async def test_a_dry_run_agrees_with_equal_values_and_with_a_drift_that_may_stand(lender):
    await (await lender.lending()).stop()
    earlier = len(lender.pipeline.outcomes)
    verdicts = Verdicts(lender.pipeline.store, "batchresource")

    async def koordinator_writes(cpu, differing):
        values = {field: {BATCH_CPU: cpu} for field in ("capacity", "allocatable")}
        await lender.cached(await lender.edit(example.node(), {"status": values}, "status"))
        await eventually(lambda: compared(differing))
        return await lender.a_pass("n", dry_run=True)

    async def compared(differing):
        found = await verdicts.comparison(0)
        assert (found.unfinished, found.compared, found.differing) == (None, 1, differing)

    lender.run(dry_run=True)
    await eventually(lambda: compared(0))
    assert (await koordinator_writes("5500", differing=0)).actions == []
    assert not [each for each in lender.pipeline.outcomes[earlier:] if each.actions]
    [patch] = (await koordinator_writes("4000", differing=1)).actions
    assert patch.diff[f"status.allocatable.{BATCH_CPU}"] == (4000, 5600)
    await koordinator_writes("5600", differing=0)
