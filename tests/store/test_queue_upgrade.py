"""One queue, worked by this code and by the scripts that 0.1.0 shipped."""

import random
import subprocess
from pathlib import Path

import pytest

from schedbus.store import queue_scripts
from schedbus.store.queue import Queue
from tests.store.taking import hold, take


@pytest.fixture
def old(store, clock):
    show = ["git", "show", "cb11edb:libs/schedbus/store/queue_scripts.py"]
    released = {}
    exec(subprocess.check_output(show, cwd=Path(__file__).parent), released)
    names = ("ADD", "TAKE", "RENEW", "FINISH", "INSPECT")
    scripts = {getattr(queue_scripts, name): released[name] for name in names}
    keys = [*(store.key("queue", "test", part) for part in released["PARTS"]), store.key("state")]

    class Released(Queue):
        async def _run(self, script, **args):
            return await store.run(scripts[script], keys, now=round(clock() * 1e6), **args)

    return Released(store, "test")


async def test_a_stored_queue_opens_whole_and_is_served_in_turns(old, queue, clock):
    await old.fail(await hold(old, "c/failing"), "no", at_least=60)
    await hold(old, "c/held")
    await old.add(["a/0", "a/1", "b/0"], resync=["d/0"])
    assert await queue.status() == await old.status()
    assert await take(queue) == ["a/0", "b/0", "a/1", "d/0"]
    clock.now += 60
    assert {"c/failing", "c/held"} <= set(await take(queue))


async def test_a_key_that_waits_to_retry_early_survives_a_rollback(old, queue, clock):
    keys = [f"a/{n}" for n in range(150)]
    await queue.add(keys)
    for lease in (await queue.take(150)).leases:
        await queue.fail(lease, "no")
    clock.now += 9
    assert sorted(await take(old)) == sorted(keys)
    assert await queue.take(150) == ([], None)


@pytest.mark.parametrize("seed", range(4))
async def test_side_by_side_no_key_is_lost_or_held_twice(old, queue, clock, seed):
    dice, owed, held = random.Random(seed), set(), {}

    async def take_some(replica, count):
        for lease in (await replica.take(count)).leases:
            assert lease.key not in held
            assert lease.key in owed, "it ran twice for one add"
            owed.remove(lease.key)
            held[lease.key] = replica, lease

    async def finish(key):
        replica, lease = held.pop(key)
        await replica.succeed(lease)

    for _ in range(400):
        replica, move = dice.choice((old, queue)), dice.random()
        if move < 0.45:
            key = f"{dice.choice(('a/', 'b/', 'c/', ''))}{dice.randrange(6)}"
            await replica.add(**{dice.choice(("fresh", "resync")): [key]})
            owed.add(key)
        elif move < 0.65 or not held:
            await take_some(replica, dice.randint(1, 2))
        else:
            await finish(dice.choice(sorted(held)))
    for key in list(held):
        await finish(key)
    await take_some(queue, 100)
    assert not owed
