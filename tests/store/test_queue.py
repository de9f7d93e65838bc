import random
from dataclasses import dataclass, field

import pytest

from schedbus.store.queue import Queue, all_queues
from tests.store.taking import hold, take


async def test_keys_come_out_in_order_and_once(queue):
    await queue.add(["c", "a", "c"])
    await queue.add(["b", "a"])
    assert await take(queue) == ["c", "a", "b"]


async def test_adds_while_a_key_is_held_merge_into_one_rerun_at_the_back(queue):
    claim = await hold(queue, "a")
    await queue.add(["a", "b", "a"])
    await queue.add(["c"])
    assert await take(queue, 1) == ["b"]
    await queue.succeed(claim)
    assert await take(queue) == ["c", "a"]


async def test_the_earliest_timer_wins_and_an_add_does_not_cancel_it(queue, clock):
    for delay in (30, 5, 20):
        await queue.add(["a"], after=delay)
    await queue.succeed(await hold(queue, "a"))
    assert await queue.take(1) == ([], 5)
    clock.now += 5
    assert await take(queue) == ["a"]
    assert (await queue.status()).delayed == 0


async def test_backoff_doubles_from_5_ms_to_1000_s_and_success_resets_it(queue, clock):
    await queue.add(["a"])
    delays = []
    for attempt in range(1, 21):
        (claim,) = (await queue.take(1)).leases
        assert claim.attempt == attempt
        delays.append(await queue.fail(claim, "no"))
        clock.now += delays[-1] + 1e-5
    assert delays == [0.005 * 2**n for n in range(18)] + [1000, 1000]
    await queue.succeed((await queue.take(1)).leases[0])
    assert await queue.fail(await hold(queue, "a"), "no") == 0.005


async def test_all_keys_share_ten_retries_a_second_after_a_hundred(queue):
    await queue.add([f"k{n}" for n in range(103)])
    delays = [await queue.fail(claim, "no") for claim in (await queue.take(200)).leases]
    assert delays == [0.005] * 100 + [0.1, 0.2, 0.3]


async def test_a_retry_waits_for_retry_after_but_not_past_a_deadline(queue):
    assert await queue.fail(await hold(queue, "a"), "429", at_least=7) == 7
    assert await queue.fail(await hold(queue, "b"), "429", at_least=7, at_most=2) == 2


async def test_a_terminal_error_shows_until_the_key_succeeds(queue):
    assert await queue.give_up(await hold(queue, "a"), "hopeless") is None
    status = await queue.status()
    assert (status.ready, status.delayed) == (0, 0)
    assert [(f.key, f.attempts, f.error, f.retry_at) for f in status.failing] == [
        ("a", 1, "hopeless", None)
    ]
    await queue.succeed(await hold(queue, "a"))
    assert (await queue.status()).failing == []


async def test_a_dead_workers_key_returns_and_its_timers_survive(store, queue, clock):
    await queue.fail(await hold(queue, "failing"), "no", at_least=60)
    await hold(queue, "running")
    other = Queue(store, "test", clock=clock)
    clock.now += queue.lease - 1
    assert await take(other) == []
    clock.now += 60
    assert await take(other) == ["running", "failing"]


async def test_a_renewed_lease_holds(queue, clock):
    claim = await hold(queue, "a")
    for _ in range(3):
        clock.now += queue.lease - 1
        assert await queue.renew([claim]) == []
        assert await take(queue) == []


async def test_a_worker_that_lost_its_lease_makes_the_key_run_again(queue, clock):
    frozen = await hold(queue, "a")
    clock.now += queue.lease
    (successor,) = (await queue.take(1)).leases
    assert await queue.renew([successor, frozen]) == [frozen]
    await queue.succeed(frozen)
    assert await take(queue) == [], "the successor still holds it"
    await queue.succeed(successor)
    assert await take(queue) == ["a"]


async def test_fresh_keys_overtake_a_backlog_of_50000_without_starving_it(queue):
    for first in range(0, 50_000, 5000):
        await queue.add(resync=[f"old{n}" for n in range(first, first + 5000)])
    await queue.add([f"new{n}" for n in range(200)] + ["old49999"])
    taken = await take(queue, 100)
    assert [key for key in taken if key.startswith("old")] == [f"old{n}" for n in range(10)]
    assert taken[:9] == [f"new{n}" for n in range(9)]
    assert "old49999" in await take(queue, 130), "a fresh add promotes a waiting resync"


async def test_keys_and_errors_are_plain_text(queue):
    key, error = 'n"s/\u00e9 \n*{x}', 'line\n"\\ \u2603'
    await queue.fail(await hold(queue, key), error)
    (failing,) = (await queue.status()).failing
    assert (failing.key, failing.error) == (key, error)


async def test_a_dry_run_has_a_queue_of_its_own(store, queue):
    shadow = Queue(store, "test", dry_run=True)
    await queue.register()
    await shadow.register()
    await shadow.add(["a"])
    statuses = [await each.status() for each in await all_queues(store)]
    assert [(each.dry_run, each.ready) for each in statuses] == [(False, 0), (True, 1)]


async def test_the_bell_rings_for_every_replica(store, queue):
    await queue.add(["a"])
    assert [await Queue(store, "test").rung() for _ in range(2)] == [True, True]


@dataclass
class Model:
    """client-go's queue with timers and leases, as plainly as it can be said."""

    waiting: list = field(default_factory=list)
    leases: dict = field(default_factory=dict)
    dirty: set = field(default_factory=set)
    timers: dict = field(default_factory=dict)

    def add(self, key):
        if key in self.leases:
            self.dirty.add(key)
        elif key not in self.waiting:
            self.waiting.append(key)

    def add_at(self, key, when):
        self.timers[key] = min(when, self.timers.get(key, when))

    def done(self, key):
        del self.leases[key]
        if key in self.dirty:
            self.dirty.remove(key)
            self.add(key)

    def take(self, count, now, lease):
        for _, key in sorted((end, key) for key, end in self.leases.items() if end <= now):
            self.done(key)
            self.add(key)
        for _, key in sorted((when, key) for key, when in self.timers.items() if when <= now):
            del self.timers[key]
            self.add(key)
        taken, self.waiting = self.waiting[:count], self.waiting[count:]
        self.leases |= dict.fromkeys(taken, now + lease)
        return taken


@pytest.mark.parametrize("seed", range(6))
async def test_any_history_keeps_the_contract(queue, clock, seed):
    dice, model, claims, holders = random.Random(seed), Model(), [], {}
    for _ in range(300):
        key, move = dice.choice("abcdef"), dice.random()
        if move < 0.3:
            await queue.add([key])
            model.add(key)
        elif move < 0.4:
            await queue.add([key], after=(delay := dice.randint(1, 20)))
            model.add_at(key, clock.now + delay)
        elif move < 0.5:
            clock.now += dice.randint(1, 6)
        elif move < 0.75 or not claims:
            taken = (await queue.take(count := dice.randint(1, 3))).leases
            assert [claim.key for claim in taken] == model.take(count, clock.now, queue.lease)
            claims += taken
            holders |= {claim.key: claim for claim in taken}
        else:
            claim, delay = claims.pop(dice.randrange(len(claims))), dice.choice([None, 3, 8])
            if delay and dice.random() < 0.5:
                await queue.fail(claim, "no", at_least=delay, at_most=delay)
            else:
                await queue.succeed(claim, delay)
            if holders[claim.key] is claim and claim.key in model.leases:
                model.done(claim.key)
                if delay:
                    model.add_at(claim.key, clock.now + delay)
            else:
                model.add(claim.key)
    status = await queue.status()
    sizes = len(model.waiting), len(model.leases), len(model.timers)
    assert (status.ready, status.running, status.delayed) == sizes
