"""Ask, then really do it, and let the real controllers and kube-scheduler be the judge."""

import asyncio
import os
from collections import Counter

import pytest

from schedbus import read_workload
from schedbus.kube import Api
from schedbus_sandbox.agents import NodeAgents
from schedbus_sandbox.control_plane import ControlPlane
from schedbus_sandbox.kubernetes_servers import ControllerManager
from tests.support.objects import create, namespace
from tests.support.pipeline import Pipeline
from tests.whatif.cases import SHARED, generate
from tests.whatif.doing import RealCluster, app_of

CONTROLLERS = ("daemonset", "disruption", "replicaset", "resourceclaim-controller", "statefulset")
SEEDS = range(*map(int, os.environ.get("SCHEDBUS_TEST_SEEDS", "0:40").split(":")))
BATCH = 100


async def build(real, cases):
    async def furnish(case):
        for each in [namespace(case.name), *case.nodes, *case.objects]:
            await create(real.api, each)

    await asyncio.gather(*(create(real.api, each) for each in SHARED), *map(furnish, cases))
    for is_daemon in (True, False):
        kinds = [w for c in cases for w in c.workloads if (w["kind"] == "DaemonSet") == is_daemon]
        await real.start(kinds)
        await real.settle(cases)


def ask(client, case):
    if case.newcomer:
        return client.estimate(read_workload(case.newcomer).query(grow=next(iter(case.add))))
    return client.whatif(drain=case.drain, add=case.add)


def expected(real, case, answer):
    """By app, the pods that will have a node; and the apps whose budgets block."""
    apps = {pod["metadata"]["name"]: app_of(pod) for pod in real.pods[case.name]}
    pods = real.bound(case) - Counter(apps[each.name] for each in (*answer.stranded, *answer.lost))
    pods.update({each.name: each.pods for each in answer.unblocked if each.namespace == case.name})
    return +pods, {each.name for each in answer.blocked_by}


def copies(case, first, last):
    return [each for name in case.add for n in range(first, last) for each in case.copy_of(name, n)]


async def change(real, answers):
    """Returns the cases that did not go as was said."""
    cases = [case for case, _ in answers]
    said = [expected(real, *each) for each in answers]
    new = await real.add([e for c in cases for e in copies(c, 0, sum(c.add.values()))])
    await asyncio.gather(*map(real.cordon, cases))
    await real.uncordon(new)
    await real.settle(cases)
    blocked = await real.drain(cases)
    return [
        (case.seed, claim, found, answer)
        for (case, answer), claim in zip(answers, said, strict=True)
        if claim != (found := (real.bound(case), blocked[case.name]))
    ]


async def grow(real, answers):
    """First with one node too few, or three where no number should do. Then with enough."""
    cases, wrong = [case for case, _ in answers], []
    counts = [3 if a.nodes_needed is None else max(a.nodes_needed - 1, 0) for _, a in answers]
    new = [e for case, count in zip(cases, counts, strict=True) for e in copies(case, 0, count)]
    await real.uncordon(await real.add(new))
    await real.start([case.newcomer for case in cases])
    for is_enough in (False, True):
        await real.settle(cases)
        for case, answer in answers:
            fits = real.bound(case)["new"] == case.newcomer["spec"]["replicas"]
            if fits != (answer.nodes_needed == 0 or bool(is_enough and answer.nodes_needed)):
                wrong.append((case.seed, is_enough, real.bound(case), answer))
        if not is_enough:
            last = [(c, a.nodes_needed) for c, a in answers if a.nodes_needed]
            await real.uncordon(await real.add([e for c, n in last for e in copies(c, n - 1, n)]))
    return wrong


async def compare(seeds, folder, nats_server, redis_server):
    cases = [generate(seed) for seed in seeds]
    with ControlPlane(folder, crds=[]) as plane:
        plane.controller_manager = ControllerManager(
            folder / "controlling", plane.apiserver, controllers=CONTROLLERS
        )
        plane.controller_manager.start()
        plane.scheduler.start()
        async with (
            Api(str(plane.kubeconfig)) as api,
            NodeAgents(api, heartbeats=False, nrts=False, metrics=False),
            Pipeline(plane.kubeconfig, nats_server.url, redis_server.url, folder) as pipeline,
        ):
            await build(real := RealCluster(api), cases)
            # Work that waits would take a new node before the newcomer does.
            waits = {c.name for c in cases if len(real.pods[c.name]) > real.running(c)}
            cases = [each for each in cases if not (each.newcomer and each.name in waits)]
            await pipeline.start()
            answers = [(case, await ask(pipeline.client, case)) for case in cases]
            await pipeline.stop()
            assert not [answer for _, answer in answers if answer.ignored]
            changes = [(c, a) for c, a in answers if not c.newcomer and a.exact]
            growths = [(c, a) for c, a in answers if c.newcomer and a.growth.exact]
            wrong = await change(real, changes) + await grow(real, growths)
    print(f"seeds from {seeds[0]}, wrong: {[each[:3] for each in wrong]}", flush=True)
    return wrong, [a for _, a in changes], [a for _, a in growths], len(answers)


@pytest.mark.parametrize(
    ("seeds", "least"),
    [
        pytest.param(SEEDS, 20, id="short", marks=pytest.mark.timeout(600)),
        pytest.param(
            range(900), 500, id="long", marks=[pytest.mark.long, pytest.mark.timeout(5400)]
        ),
    ],
)
async def test_exact_answers_come_true(seeds, least, tmp_path, nats_server, redis_server):
    wrong, changes, growths, asked = [], [], [], 0
    for first in range(0, len(seeds), BATCH):
        (folder := tmp_path / str(first)).mkdir()
        found = await compare(seeds[first:][:BATCH], folder, nats_server, redis_server)
        wrong, changes, growths = wrong + found[0], changes + found[1], growths + found[2]
        asked += found[3]
    assert not wrong, f"{len(wrong)} differ: {wrong}"
    parts = ("placed", "stranded", "lost", "blocked_by", "unblocked")
    seen = {name: sum(bool(getattr(each, name)) for each in changes) for name in parts}
    print(f"{asked} asked; exact: {len(changes)} what-ifs {seen}, and {len(growths)} growths")
    assert asked >= least
    assert len(changes) + len(growths) > asked / 2
    assert seen["placed"]
    assert any(each.nodes_needed for each in growths)
    assert len(seeds) < BATCH or all(seen.values())
