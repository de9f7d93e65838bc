"""Faults that overlap. To repeat a seed: `pytest -m long -s tests/faults -k seed3`.

A seed fixes the faults, their timing and the churn's choices, but not how processes interleave.
"""

import asyncio
import random
import time

import pytest

from tests.faults import catalogue
from tests.faults.rig import SERVICES
from tests.faults.setups import replicated_servers, single_servers

pytestmark = [pytest.mark.long, pytest.mark.timeout(1800)]

FAULTS_A_SEED = 25


def seeds(*numbers):
    return pytest.mark.parametrize("seed", numbers, ids="seed{}".format)


def rounds(faults, rng):
    """Two to four at a time, each of another target. No fault comes again before all have come."""
    deck, dealt = [], 0
    while dealt < FAULTS_A_SEED:
        hand, size = {}, rng.randint(2, 4)
        if len({each.target for each in deck}) < size:
            deck += rng.sample(faults, len(faults))
        for each in list(deck):
            if each.target not in hand and len(hand) < size:
                hand[each.target] = each
                deck.remove(each)
        dealt += len(hand)
        yield list(hand.values())


async def suffer_rounds(rig, faults, seed):
    rng, count = random.Random(seed), 0
    for together in rounds(faults, rng):
        what = f"seed {seed}: {' + '.join(each.name for each in together)}"
        try:
            answers, controllers = await catalogue.suffer_together(rig, together, rng)
        except BaseException as error:
            error.add_note(what)
            raise
        count += len(together)
        print(f"\n{what}: answers in {answers:.1f} s, controllers in {controllers:.1f} s", end="")
    print(f"\nseed {seed}: {count} faults, {rig.judged} answers judged, {rig.refused} refused")
    assert rig.judged > 0


@seeds(*range(1, 9))
async def test_on_single_servers(seed, tmp_path):
    async with single_servers(tmp_path, seed) as rig:
        await suffer_rounds(rig, catalogue.ON_SINGLE_SERVERS, seed)


@seeds(9)
async def test_on_replicated_servers(seed, plane, tmp_path):
    faults = catalogue.ON_REPLICATED_SERVERS + catalogue.of_targets(*SERVICES)
    async with replicated_servers(plane, tmp_path, seed) as rig:
        await suffer_rounds(rig, faults, seed)


async def test_nats_stopped_for_three_minutes(tmp_path):
    """Longer than nats-py keeps reconnecting, and than a task may be silent."""
    async with single_servers(tmp_path, seed=10) as rig:
        async with catalogue.FAULTS["NATS restarted"].inject(rig):
            await asyncio.sleep(180)
        ended = time.time()
        answers, controllers = await rig.recovery()
        await rig.settle(ended)
    print(f"\nanswers in {answers:.1f} s, controllers in {controllers:.1f} s")
