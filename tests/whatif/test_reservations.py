"""Holding room, on real servers."""

import asyncio
import random
from contextlib import suppress

import pytest

from schedbus import Client, InputError, SchedbusError
from schedbus.kube import ApiError
from schedbus.model.reservations import LABEL, LEASES
from schedbus.model.resources import PODS
from schedbus.reserving import lease_for
from schedbus.workloads import read_requests
from schedbus_sandbox.brokers import NatsServer, RedisServer
from tests.support.ensembles import tell
from tests.support.objects import create, node, pod
from tests.support.pipeline import Pipeline
from tests.support.waiting import eventually

KINDS = ("pod", "node", "reservation", "pendingpod")


def pods(cpu, count=1):
    return read_requests([f"cpu={cpu}"], "default").wanting(count)


@pytest.fixture
async def client(api, pipeline):
    await asyncio.gather(*(create(api, node(name, cpu="4")) for name in "ab"))
    await pipeline.start(kinds=KINDS)
    return pipeline.client


async def room(client):
    return (await client.estimate(pods(1).query())).replicas


async def has_room(client, count):
    async def check():
        assert await room(client) == count

    await eventually(check)


async def test_twenty_callers_share_room_for_two(client):
    answers = await asyncio.gather(*(client.reserve(f"job-{n}", pods(2, 2)) for n in range(20)))
    held = [each.id for each in answers if each.held]
    assert (len(held), await room(client)) == (2, 0)

    async def only_those_are_listed():
        assert {each.id for each in (await client.reservations()).items} == set(held)

    await eventually(only_those_are_listed)
    assert await client.release(held[0])
    assert await room(client) == 4
    assert not await client.release(held[0])


async def test_pods_take_its_place_and_it_does_not_come_back(api, client):
    await client.reserve("job", pods(1, 3))
    for number, bound in enumerate((1, 2, 3)):
        await create(api, pod(f"p{number}", node="b", cpu="1", labels={LABEL: "job"}))

        async def is_counted_once(bound=bound):
            assert await room(client) == 5
            assert (await client.reservations()).items[0].bound == bound

        assert await room(client) == 5
        await eventually(is_counted_once)
    await api.patch(PODS, "default/p0", {"status": {"phase": "Succeeded"}}, "status")
    await api.delete(PODS, "default/p1", gracePeriodSeconds=0)
    await has_room(client, 7)
    assert (await client.reservations()).items[0].state == "bound"


async def test_an_id_can_be_repeated_but_not_given_to_another_workload(client):
    answers = await asyncio.gather(*(client.reserve("job", pods(1, 6)) for _ in range(4)))
    answers.append(await client.reserve("job", pods(1, 6), ttl=3600))
    assert {(each.held, each.expires) for each in answers} == {(True, answers[0].expires)}
    assert await room(client) == 2
    with pytest.raises(InputError, match="another workload"):
        await client.reserve("job", pods(1, 1))


async def test_time_runs_out_and_the_next_caller_tidies_up(api, client):
    assert (await client.reserve("brief", pods(1, 8), ttl=5)).held
    await has_room(client, 8)
    assert (await client.reserve("next", pods(1, 8))).held
    leases = await api.list(LEASES, labelSelector=LABEL)
    assert [each["metadata"]["labels"][LABEL] for each in leases] == ["next"]


async def test_a_lease_alone_holds_nothing_and_nonsense_stops_no_answer(api, client):
    await api.create(LEASES, lease_for("asked", pods(1, 8), 600, ""))
    nonsense = lease_for("nonsense", pods(1), 600, "")
    nonsense["metadata"]["annotations"] = {"schedbus.io/workload": "{"}
    await api.create(LEASES, nonsense | {"spec": {**nonsense["spec"], "holderIdentity": "x"}})

    async def both_are_listed():
        states = [each.state for each in (await client.reservations()).items]
        assert states == ["deciding", "unreadable"]

    await eventually(both_are_listed)
    answer = await client.estimate(pods(1).query())
    assert answer.replicas == 8
    assert "the reservation default/nonsense, which could not be examined" in answer.ignored


async def test_the_bus_alone_gives_no_right_to_hold_room(client, empty_plane, pipeline, tmp_path):
    token = empty_plane.service_account_token("default", "observer")
    config = empty_plane.apiserver.write_kubeconfig(tmp_path / "observer", {"token": token})
    done = await pipeline.command("reserve", "job", "--request", "cpu=1", kubeconfig=config)
    assert (done.code, "403" in done.err, await room(client)) == (1, True, 8)


async def test_the_commands(client, pipeline):
    asks = ("--request", "cpu=2", "--replicas")
    held = await pipeline.command("reserve", "one", *asks, 3, "--ttl", "10m")
    assert (held.code, "No scheduler honours" in held.out) == (0, True)
    refused, listed, wrong = await asyncio.gather(
        pipeline.command("reserve", "two", *asks, 2),
        pipeline.command("reservations", "-n", "default"),
        pipeline.command("reserve", "three", *asks, 1, "--ttl", "61m"),
    )
    assert (refused.code, refused.out.splitlines()[0]) == (
        3,
        "No room is held for two in namespace default: 1 of its 2 pods would be left out.",
    )
    assert listed.out.splitlines()[1].split()[:6] == ["default", "one", "held", "0/3", "0", "cpu=6"]
    assert (wrong.code, "an hour at most" in wrong.err) == (2, True)
    assert (await pipeline.command("release", "one")).out == "Released one.\n"
    assert await room(client) == 8


@pytest.mark.timeout(600)
async def test_a_hundred_callers_through_kills_and_emptied_stores(api, empty_plane, tmp_path):
    await asyncio.gather(*(create(api, node(f"n{n}", cpu="12")) for n in range(5)))
    with NatsServer(tmp_path / "nats") as nats, RedisServer(tmp_path / "redis") as redis:
        servers = empty_plane.kubeconfig, nats.url, redis.url, tmp_path
        async with Pipeline(*servers, kinds=KINDS) as pipeline:
            pipeline.spawn("watcher")
            caches = [pipeline.spawn("cache") for _ in range(3)]

            async def until_granted(count):
                async def check():
                    leases = await api.list(LEASES, labelSelector=LABEL)
                    return sum("holderIdentity" in each["spec"] for each in leases) >= count

                await eventually(check, timeout=180)

            async def disturb():
                await until_granted(1)
                tell(redis, "FLUSHALL")
                await until_granted(4)
                caches.pop(0).kill()
                caches.append(pipeline.spawn("cache"))

            async def call(name, cpu, count):
                async with Client(pipeline.settings) as client:
                    while True:  # A caller repeats its ID until it has an answer.
                        with suppress(SchedbusError):
                            return await client.reserve(name, pods(cpu, count), ttl=900)

            async def crowd(label, sizes):
                for each in await api.list(LEASES, labelSelector=LABEL):
                    with suppress(ApiError):
                        await api.delete(LEASES, f"default/{each['metadata']['name']}")
                await pipeline.synced()
                calls = (call(f"{label}-{n}", *size) for n, size in enumerate(sizes))
                _, *answers = await asyncio.gather(disturb(), *calls)
                leases = await api.list(LEASES, labelSelector=LABEL)
                held = {each.id for each in answers if each.held}
                assert {each["metadata"]["labels"][LABEL] for each in leases} == held
                return [size for size, each in zip(sizes, answers, strict=True) if each.held]

            assert len(await crowd("equal", [(2, 1)] * 100)) == 30
            dice = random.Random(1)
            # Each size divides the next and a node, so they can be packed if their sum allows.
            sizes = [(dice.choice([1, 3, 6]), dice.randint(1, 3)) for _ in range(100)]
            assert 50 < sum(cpu * count for cpu, count in await crowd("mixed", sizes)) <= 60
