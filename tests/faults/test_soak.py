"""Nothing grows with the number of pods that have come and gone."""

import asyncio
import bisect
import re
import statistics
import time
from pathlib import Path

import pytest

from schedbus.model.resources import NODEMETRICS, NODES, PODGROUPS, PODS
from schedbus.runtime.tasks import run_all
from tests.faults.observer import ASIDE
from tests.faults.rig import running_rig
from tests.support import objects
from tests.support.ensembles import tell
from tests.support.waiting import eventually

LIFETIMES = 100_000
SECONDS = 20 * 60
TOMBSTONE_SECONDS = 30
_LANES = 20
_PODS_A_NODE = 500
_LIVE_IN_A_LANE = 20
_MIB = 2**20


async def live_and_die(api, lane, began, deaths):
    """One lane's share of the pods, at an even pace, on nodes that come and go too."""
    numbers = range(lane, LIFETIMES, _LANES)
    for first in range(0, len(numbers), _PODS_A_NODE):
        node, living = f"soak-{lane}-{first}", []
        await objects.create(api, objects.node(node, labels={ASIDE: "true"}))
        await objects.create(api, objects.nodemetric(node))
        for at, number in enumerate(numbers[first : first + _PODS_A_NODE]):
            await asyncio.sleep(began + number * SECONDS / LIFETIMES - time.monotonic())
            scheduler = "default-scheduler" if at % 20 else "volcano"
            spec = {"node": node, "cpu": "10m", "memory": "1Mi", "schedulerName": scheduler}
            living.append(await api.create(PODS, objects.pod(f"soak-{number}", **spec)))
            if len(living) > _LIVE_IN_A_LANE:
                await remove(api, living.pop(0), deaths)
        for pod in living:
            await remove(api, pod, deaths)
        for kind in (NODES, NODEMETRICS):
            await api.delete(kind, node)


async def remove(api, pod, deaths):
    deaths.append(time.monotonic())
    await api.delete(PODS, f"default/{pod['metadata']['name']}", gracePeriodSeconds=0)
    if pod["spec"]["schedulerName"] == "volcano":
        await api.delete(PODGROUPS, f"default/podgroup-{pod['metadata']['uid']}")


def resident(process):
    """Without mapped files: the kernel drops those as it likes, which could hide a leak."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"RssAnon:\s+([0-9]+) kB", status)[1]) * 1024


def sizes(rig):
    found = {
        f"{service} {at}": resident(process)
        for service, replicas in rig.replicas.items()
        for at, process in enumerate(replicas)
    }
    found["Redis"] = tell(rig.redis, "INFO", "memory")["used_memory"]
    return found


async def overdue(rig, deaths):
    """Messages beyond the live pods and the recent deletes, whose number goes with the pace."""
    info = await rig.observer.jetstream(f"STREAM.INFO.{rig.stream('pod')}")
    recent = len(deaths) - bisect.bisect(deaths, time.monotonic() - 2 * TOMBSTONE_SECONDS)
    return info["state"]["messages"] - _LANES * _LIVE_IN_A_LANE - recent


@pytest.mark.long
@pytest.mark.timeout(3 * SECONDS)
async def test_nothing_grows(empty_plane, nats_server, redis_server, tmp_path):
    settings = {"stale_after": 60, "key_lease": 10, "resync": 60}
    settings |= {"kubeconfig": empty_plane.kubeconfig, "tombstone_ttl": TOMBSTONE_SECONDS}
    async with running_rig(empty_plane, nats_server, redis_server, tmp_path, 11, **settings) as rig:
        rig.observer.pause, rig.churn.pause = 1, 0.5
        began, samples, deaths, excess = time.monotonic(), [], [], []

        async def load():
            await asyncio.gather(
                *(live_and_die(rig.api, lane, began, deaths) for lane in range(_LANES))
            )

        async def sample():
            while True:
                samples.append(sizes(rig))
                excess.append(await overdue(rig, deaths))
                await asyncio.sleep(5)

        await run_all(load(), sample())
        print(f"\n{LIFETIMES} lifetimes in {time.monotonic() - began:.0f} s; MiB by quarter:")
        length, growth = len(samples) // 4, {}
        for name in samples[0]:
            quarters = [samples[at * length :][:length] for at in range(4)]
            medians = [statistics.median(each[name] for each in q) / _MIB for q in quarters]
            print(f"{name:14}", *(f"{each:7.1f}" for each in medians))
            growth[name] = medians[3] - medians[1]  # The first quarter fills the buffers.
        await rig.settle()

        async def only_live_objects_are_left():
            counts = {
                k["kind"]: k["objects"] for k in (await rig.observer.answer("status"))["kinds"]
            }
            for kind, count in counts.items():
                info = await rig.observer.jetstream(f"STREAM.INFO.{rig.stream(kind)}")
                assert info["state"]["messages"] == count + 1, kind  # And the marker.

        async with rig.churn.paused():
            await eventually(only_live_objects_are_left, timeout=300, interval=1)
    assert statistics.median(excess[-length:]) <= 0, excess
    # A leak of 50 bytes a pod would be more.
    assert max(growth.values()) < 2, growth
