"""Whose key runs next."""

from tests.store.taking import hold, take


def keys(namespace, count):
    return [f"{namespace}/{n}" for n in range(count)]


async def test_namespaces_take_turns_and_each_keeps_its_order(queue):
    await queue.add([*keys("a", 4), "a-b/0", "node", "a-b/1/x", "other-node"])
    order = [key for _ in range(8) for key in await take(queue, 1)]
    assert order == ["a/0", "a-b/0", "node", "a/1", "a-b/1/x", "other-node", "a/2", "a/3"]


async def test_resyncs_take_turns_too(queue):
    await queue.add(resync=[*keys("a", 3), "b/0"])
    assert await take(queue) == ["a/0", "b/0", "a/1", "a/2"]


async def test_the_namespace_with_the_fewest_workers_goes_first(queue):
    await queue.add(keys("slow", 5))
    held = (await queue.take(3)).leases
    await queue.add(keys("quick", 5))
    taken = (await queue.take(4, held)).leases
    assert [each.key for each in taken] == [*keys("quick", 3), "slow/3"]


async def test_a_namespace_at_its_limit_is_passed_over_in_both_lanes(queue):
    await queue.add(keys("a", 3), resync=["a/old"])
    held = (await queue.take(2)).leases
    assert await queue.take(1, held, most=2) == ([], None)
    await queue.add(resync=["b/old"])
    assert [each.key for each in (await queue.take(2, held, most=2)).leases] == ["b/old"]


async def test_a_key_behind_a_flood_is_found_without_serving_the_flood(queue):
    held = [await hold(queue, "flood/first")]
    await queue.add([*keys("flood", 2500), "b/0"])
    tries = [await queue.take(1, held, most=1) for _ in range(3)]
    assert tries[:2] == [([], 0)] * 2, "the caller is told to ask again at once"
    assert [each.key for each in tries[2].leases] == ["b/0"]


async def test_the_bell_rings_for_another_namespace_behind_a_backlog(queue):
    await queue.add(keys("a", 3))
    await take(queue, 1)
    assert await queue.rung()
    await queue.add(["b/0"])
    assert await queue.rung()


async def retries(queue, clock, seconds):
    """Fail every key that comes up for that long. Returns them, in order."""
    seen, end = [], clock.now + seconds
    while clock.now < end:
        clock.now += 0.25
        for lease in (await queue.take(2000)).leases:
            seen.append(lease.key)
            await queue.fail(lease, "always")
    return seen


async def test_a_first_retry_passes_1000_keys_that_always_fail_within_the_rate_limit(queue, clock):
    await queue.add(keys("bad", 1000))
    await retries(queue, clock, 0.25)
    assert 100 + 70 <= len(await retries(queue, clock, 10)) <= 100 + 100

    assert await queue.fail(await hold(queue, "bad/blip"), "once") > 100
    assert "bad/blip" in await retries(queue, clock, 1)

    await queue.fail(await hold(queue, "good/blip"), "once")
    seen = await retries(queue, clock, 10)
    assert seen[:20].count("good/blip") == 3, "another namespace gets its first three at once"
    assert seen.count("good/blip") == 3, "and then stands in line"
    assert 80 <= len(seen) <= 101


async def test_an_early_retry_still_waits_for_its_retry_after(queue, clock):
    await queue.add(keys("bad", 300))
    await retries(queue, clock, 1)
    await queue.fail(await hold(queue, "good/a"), "429", at_least=3)
    assert "good/a" not in await retries(queue, clock, 2.75)
    assert "good/a" in await retries(queue, clock, 1)
