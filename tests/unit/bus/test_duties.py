"""The split of duties, played out in rounds of announcements."""

import random
from collections import Counter

import pytest

from schedbus.bus.duties import to_hold
from schedbus.model.status import Replica

DUTIES = tuple("abcdefghij")


def replica(name, offers=DUTIES, service="watcher"):
    return Replica(v=1, id=name, service=service, offers=offers)


def settle(replicas, rng):
    """Returns each duty's holder. No duty has two at any time."""
    for _ in range(4):
        for each in rng.sample(replicas, len(replicas)):
            each.holds = tuple(to_hold(each, replicas))
            assert max(Counter(duty for r in replicas for duty in r.holds).values()) == 1
    assert all(to_hold(each, replicas) == set(each.holds) for each in replicas)
    return {duty: each.id for each in replicas for duty in each.holds}


@pytest.mark.parametrize("seed", range(10))
def test_the_split_is_even_and_moves_no_more_than_it_must(seed):
    rng, replicas = random.Random(seed), [replica("first")]
    holders = settle(replicas, rng)
    for _ in range(20):
        if len(replicas) > 1 and rng.random() < 0.4:
            changed = replicas.pop(rng.randrange(len(replicas)))
        else:
            replicas.append(changed := replica(str(rng.random())))
        before, holders = holders, settle(replicas, rng)

        loads = [len(each.holds) for each in replicas]
        assert sorted(holders) == list(DUTIES)
        assert max(loads) - min(loads) <= 1
        moved = [duty for duty in DUTIES if before[duty] != holders[duty]]
        assert len(moved) <= len(changed.holds) + 1


def test_a_duty_goes_only_to_a_replica_that_offers_it():
    replicas = [replica("few", ("j",)), replica("all")]
    holders = settle(replicas, random.Random(0))
    assert holders == dict.fromkeys(DUTIES, "all") | {"j": "few"}


def test_of_two_holders_exactly_one_lets_go():
    pair = [replica("x", ("a",)), replica("y", ("a",))]
    for each in pair:
        each.holds = ("a",)
    assert [to_hold(each, pair) for each in pair] == [{"a"}, set()]


def test_another_service_takes_nothing_away():
    cache = replica("cache", service="cache")
    cache.holds = DUTIES
    assert to_hold(replica("me"), [cache]) == set(DUTIES)
