"""`schedbus shadow`, with the test in the part of Volcano's controller."""

import asyncio

from schedbus.model.volcano import GROUP_ANNOTATION
from schedbus.store.verdicts import Verdicts
from tests.podgroup.cluster import group_key, group_name, volcano_pod
from tests.support.objects import podgroup
from tests.support.waiting import eventually


async def counts(groups, *expected, delay=0):
    """Wait for a finished pass with so many that agree, differ and are settling."""

    async def check():
        found = await Verdicts(groups.pipeline.store, "podgroup").comparison(delay)
        assert found.unfinished is None
        assert (found.agreeing, found.differing, found.settling) == expected
        return found

    return await eventually(check)


async def test_it_reports_what_differs_once_the_first_pass_is_over(groups):
    shadow = groups.pipeline.command
    never = await shadow("shadow")
    assert (never.code, "has had no dry run" in never.err) == (1, True)
    same, odd = [await groups.create(volcano_pod(name)) for name in ("same", "odd")]
    volcano = await groups.start()
    for each in (same, odd):
        await groups.joined(each)
    await volcano.stop()
    await groups.delete(await groups.of(odd))
    theirs = await groups.create(podgroup(group_name(odd), owner=odd, minMember=5))
    await groups.cached(theirs)

    held = groups.proxy.add("GET", "/podgroups/", gate=asyncio.Event())
    groups.run(dry_run=True)
    await eventually(lambda: held.hits)
    early = await shadow("shadow", "--delay=0s")
    assert (early.code, "podgroup: no verdict yet" in early.out) == (1, True)

    held.gate.set()
    report = await shadow("shadow", "--delay=0s", "--wait=60s", "-o", "json")
    [found] = report.json["items"]
    assert (report.code, found["compared"], found["agreeing"], found["differing"]) == (3, 2, 1, 1)
    assert found["fields"]["PodGroup spec.minMember"] == 1
    table, young = await asyncio.gather(
        shadow("shadow", "--delay=0s"), shadow("shadow", "--delay=1h")
    )
    assert f"PodGroup {group_key(odd)} spec.minMember 5 1" in " ".join(table.out.split())
    assert (young.code, "too young to count" in young.out) == (1, True)

    await groups.delete(odd)
    await groups.delete(theirs)
    await counts(groups, 1, 0, 0)
    agreed = await shadow("shadow")
    assert (agreed.code, agreed.out.splitlines()[0]) == (0, "podgroup: agrees on 1 of 1.")

    await groups.pipeline.services[-1].stop()
    stopped = await shadow("shadow")
    assert (stopped.code, "no reconciler" in stopped.out) == (1, True)


async def test_a_difference_counts_only_if_it_outlasts_the_delay(groups):
    await groups.start(dry_run=True)
    await counts(groups, 0, 0, 0)

    await groups.create(volcano_pod("fresh"))
    await counts(groups, 0, 0, 1, delay=3600)
    first = await counts(groups, 0, 1, 0)
    annotation = f"Pod metadata.annotations.{GROUP_ANNOTATION}"
    assert first.fields == {"PodGroup (missing)": 1, annotation: 1}
    again = await counts(groups, 0, 1, 0, delay=1)
    assert [each.since for each in again.differences] == [each.since for each in first.differences]

    groups.run()
    await counts(groups, 1, 0, 0)


async def test_what_went_or_failed_meanwhile_is_not_taken_for_a_difference_or_an_agreement(groups):
    brief = await groups.create(volcano_pod("brief"))
    replica = await groups.start(dry_run=True)
    await counts(groups, 0, 1, 0)
    await replica.stop()
    await groups.delete(brief)
    refused = await groups.create(volcano_pod("refused"))
    groups.proxy.add("GET", "/podgroups/", status=403)

    groups.run(dry_run=True)

    async def only_the_failure_is_left():
        assert list((await counts(groups, 0, 0, 0)).failing) == [group_key(refused)]

    await eventually(only_the_failure_is_left)
    done = await groups.pipeline.command("shadow")
    assert (done.code, "1 could not be compared" in done.out) == (1, True)
