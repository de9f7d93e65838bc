"""Devices, volumes, admission and priority, against the real scheduler and controllers.

Each batch has a cluster of its own, which is built before the scheduler and the pipeline start.
So both have seen all of it. SCHEDBUS_TEST_FEATURES narrows the features, and SCHEDBUS_TEST_SEEDS
(such as 100:400) sets the seeds of the short test.
"""

import asyncio
import os
import random
from functools import partial

import pytest

from bench.population import in_parallel
from schedbus import read_workload
from schedbus.kube import Api
from schedbus.runtime.tasks import run_all
from schedbus_sandbox.control_plane import ControlPlane
from schedbus_sandbox.kubernetes_servers import ControllerManager, Scheduler
from tests.estimate.features import FEATURES, seen_in
from tests.estimate.generator import generate
from tests.estimate.probing import build, probing
from tests.support.pipeline import Pipeline
from tests.support.waiting import eventually

GATES = "PartitionableDevices ConsumableCapacity DeviceTaints ExtendedResource"
GATES_ON = ["--feature-gates=" + ",".join(f"DRA{gate}=true" for gate in GATES.split())]
ALPHA_API = ["--runtime-config=resource.k8s.io/v1alpha3=true"]
BATCH = 250

CHOSEN = os.environ.get("SCHEDBUS_TEST_FEATURES", ",".join(FEATURES)).split(",")
SEEDS = range(*map(int, os.environ.get("SCHEDBUS_TEST_SEEDS", "0:80").split(":")))


def make_case(seed, gates):
    """The features take turns. Half the cases have no other rule, and some have two features."""
    rng, case = random.Random(f"features-{seed}"), generate(seed)
    case.gates, names = gates, [CHOSEN[seed % len(CHOSEN)]]
    if rng.random() < 0.5:
        case.simplify()
    elif rng.random() < 0.5:
        names = sorted({*names, rng.choice(CHOSEN)})
    for name in names:
        FEATURES[name].extend(rng, case)
    # With DRAExtendedResource on, 1.34 does not check hugepages on a node that lists none. A real
    # kubelet lists them, if only as 0.
    for status in (each["status"] for each in case.nodes if gates):
        for side in ("allocatable", "capacity"):
            status[side].setdefault("hugepages-2Mi", "0")
    return case, names


def hooks(name, names=CHOSEN):
    return [getattr(FEATURES[each], name) for each in names if hasattr(FEATURES[each], name)]


def claim_of(case, answer):
    """How many pods the answer says will be bound. None if it is not sure."""
    if case.preempts and answer.preemption:
        return answer.with_preemption if answer.preemption.exact else None
    return answer.replicas if answer.exact else None


async def compare(seeds, gates, folder, nats_server, redis_server):
    """Returns the wrong answers, and each case's features with its answer if that is exact."""
    cases = [make_case(seed, gates) for seed in seeds]
    args, controllers = GATES_ON * gates, {c for each in hooks("CONTROLLERS") for c in each}
    with ControlPlane(folder, crds=[], apiserver_args=args + ALPHA_API * gates) as plane:
        plane.scheduler = Scheduler(folder / "scheduling", plane.apiserver, args=args)
        plane.controller_manager = ControllerManager(
            folder / "controlling",
            plane.apiserver,
            controllers=sorted({"resourcequota", *controllers}),
            args=args,
        )
        servers = (plane.kubeconfig, nats_server.url, redis_server.url, folder)
        async with Api(str(plane.kubeconfig)) as api, Pipeline(*servers) as pipeline:
            await in_parallel(partial(build, api), [case for case, _ in cases])
            plane.controller_manager.start()
            for case, names in cases:
                for settled in hooks("settled", names):
                    await eventually(partial(settled, api, case))
            await pipeline.start()
            answers = [
                await pipeline.client.estimate(read_workload(c.pod).query()) for c, _ in cases
            ]
            await pipeline.stop()
            plane.scheduler.start()
            claims = [
                claim_of(case, answer) for (case, _), answer in zip(cases, answers, strict=True)
            ]
            sure = [
                (c, a, n)
                for (c, _), a, n in zip(cases, answers, claims, strict=True)
                if n is not None
            ]
            placed = await place(api, [case for case, _, _ in sure])
    wrong = [
        (case.seed, claim, bound, answer)
        for (case, answer, claim), bound in zip(sure, placed, strict=True)
        if claim != sum(bound.values()) or answer.ignored
    ]
    print(f"seeds from {seeds[0]}, wrong: {[each[:3] for each in wrong]}", flush=True)
    return wrong, [
        (names, None if claim is None else answer)
        for (_, names), answer, claim in zip(cases, answers, claims, strict=True)
    ]


async def place(api, cases):
    placed = []

    async def fill():
        async with probing(api, lambda pod: any(f(pod) for f in hooks("is_transient"))) as prober:
            placed.extend(await asyncio.gather(*(prober.fill(case.pod) for case in cases)))

    await run_all(*(agent(api, cases) for agent in hooks("agent")), fill())
    return placed


@pytest.mark.parametrize(
    "seeds",
    [
        pytest.param(SEEDS, id="short"),
        pytest.param(range(3000), id="long", marks=[pytest.mark.long, pytest.mark.timeout(5400)]),
    ],
)
async def test_exact_answers_come_true(seeds, tmp_path, nats_server, redis_server):
    size, wrong, results = min(BATCH, len(seeds) // 2), [], []
    for number, first in enumerate(range(0, len(seeds), size)):
        folder, gates = tmp_path / str(number), bool(number % 2)
        folder.mkdir()
        found = await compare(seeds[first:][:size], gates, folder, nats_server, redis_server)
        wrong, results = wrong + found[0], results + found[1]
    assert not wrong, f"{len(wrong)} differ, with seeds {[each[0] for each in wrong]}: {wrong[0]}"
    for name in CHOSEN:
        own = [answer for names, answer in results if name in names]
        exact = [answer for answer in own if answer]
        print(f"{name}: {len(exact)} of {len(own)} exact, {sum(a.replicas > 0 for a in exact)} fit")
        assert {each for answer in exact for each in seen_in(answer)} >= FEATURES[name].SEEN
    exact = [answer for _, answer in results if answer]
    print(f"in all: {len(exact)} of {len(results)} exact")
    assert len(exact) >= 0.8 * len(results)
    assert sum(answer.replicas > 0 for answer in exact) > len(exact) / 3
