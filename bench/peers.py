"""Karmada's estimator and cluster-capacity at their own jobs, if the environment has their paths.

Each must give the count that we give.
"""

import asyncio
import os
import subprocess
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median

import grpc
import msgspec

from bench.estimate import WEB, timed
from bench.isolation import on_loopback_alone
from bench.results import Row
from bench.rig import rig
from bench.startup import start_schedbus
from schedbus_sandbox.manifests import container, pod
from schedbus_sandbox.ports import LOOPBACK, Port
from schedbus_sandbox.process import Process
from tests.karmada import wire
from tests.support.waiting import eventually

KARMADA, CLUSTER_CAPACITY = "BENCH_KARMADA_ESTIMATOR", "BENCH_CLUSTER_CAPACITY"
ROUNDS = 200
NEEDS = wire.requirements(WEB, namespace="default", numbers=wire.BOTH)
SET = [
    wire.component(1, WEB, numbers=wire.BOTH),
    wire.component(8, {"cpu": "8", "memory": "32Gi"}, numbers=wire.BOTH),
]


def program(variable):
    if not (path := os.environ.get(variable)):
        return None
    if not (Path(path).is_file() and os.access(path, os.X_OK)):
        raise RuntimeError(f"{variable}: {path} is not a program")
    return Path(path).resolve()


class Member(wire.Karmada):
    """Keeps its connection, as karmada-scheduler does."""

    def __init__(self, cluster):
        self.port = Port()
        super().__init__(f"{LOOPBACK}:{self.port.number}", cluster=cluster)
        soon = [(f"grpc.{each}_reconnect_backoff_ms", 100) for each in ("initial", "min", "max")]
        self.channel = grpc.aio.insecure_channel(self.address, [*wire.DIRECT, *soon])

    async def call(self, method, body):
        return await self.call_on(self.channel, method, body, timeout=600)

    async def first_answer(self, server):
        async def answers():
            if not server.running:
                raise RuntimeError(f"{server.name} ended:\n{server.output()[-5000:]}")
            with suppress(grpc.aio.AioRpcError):
                return await self.replicas(NEEDS) > 0

        await eventually(answers, timeout=600, interval=0.1)


async def side_by_side(work, asks, rounds):
    """Ours, and then Karmada's."""
    answers = [await ask() for ask in asks]
    assert answers[0] == answers[1] > 0, answers
    times = [[await timed(ask) for ask in asks] for _ in range(rounds)]
    ours, theirs = map(median, zip(*times, strict=True))
    return Row(work, f"{ours:,.1f} ms", f"Karmada {theirs:,.1f} ms", ours / theirs)


async def against_karmada(stage, path, runs):
    async with stage.pipeline() as pipeline:
        ours, theirs = members = [Member(pipeline.cluster) for _ in range(2)]
        command = [
            path,
            f"--kubeconfig={stage.plane.kubeconfig}",
            f"--cluster-name={pipeline.cluster}",
            f"--server-port={theirs.port.number}",
            "--metrics-bind-address=0",
            "--health-probe-bind-address=0",
        ]
        began = time.monotonic()
        with Process("estimator", command, log=stage.folder / "estimator.log") as estimator:
            await theirs.first_answer(estimator)
            peer = time.monotonic() - began
            own = (
                await start_schedbus(stage.plane, pipeline, (), ("--grpc", ours.address))
            ).seconds
            await ours.first_answer(pipeline.processes[-1])
            size = f"{stage.nodes:,} nodes and {stage.pods:,} pods"
            replicas = [partial(each.replicas, NEEDS) for each in members]
            sets = [partial(each.sets, *SET, namespace="default") for each in members]
            return [
                Row(f"Start to ready, {size}", f"{own:.1f} s", f"Karmada {peer:.1f} s", own / peer),
                await side_by_side("There: an estimate over gRPC", replicas, ROUNDS),
                await side_by_side("There: sets of 1 and 8 over gRPC", sets, runs),
            ]


async def against_cluster_capacity(stage, path, runs):
    # It validates a pod without filling in these defaults.
    main = container(cpu="24", imagePullPolicy="Never")
    big = pod("big", containers=[main], terminationGracePeriodSeconds=30)
    (spec := stage.folder / "pod.json").write_bytes(msgspec.json.encode(big))
    command = [path, f"--kubeconfig={stage.plane.kubeconfig}", f"--podspec={spec}"]
    counts = set()

    async def theirs():
        done = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)
        # It exits with 0 after an error too.
        assert done.stdout.split()[-1].isdigit(), done.stdout + done.stderr
        counts.add(int(done.stdout.split()[-1]))

    async def ours():
        counts.add((await pipeline.command("estimate", "-f", spec, "-o", "json")).json["replicas"])

    async with stage.pipeline() as pipeline:
        await start_schedbus(stage.plane, pipeline)
        times = [[await timed(each) / 1000 for each in (ours, theirs)] for _ in range(runs)]
    assert len(counts) == 1, counts
    own, peer = map(median, zip(*times, strict=True))
    work = f"`schedbus estimate`, {stage.nodes:,} nodes and {stage.pods:,} pods"
    return [Row(work, f"{own:.2f} s", f"cluster-capacity {peer:.1f} s", own / peer)]


async def compare(options):
    rows = []
    async with rig() as stage:
        await stage.grow(options.nodes, options.pods)
        if path := program(CLUSTER_CAPACITY):
            rows += await against_cluster_capacity(stage, path, options.runs)
        if path := program(KARMADA):
            await stage.grow(max(options.largest // 30, options.nodes), options.pods)
            rows += await against_karmada(stage, path, options.runs)
    return rows


async def measure(options):
    if not any([program(KARMADA), program(CLUSTER_CAPACITY)]):
        print(f"Set {KARMADA} or {CLUSTER_CAPACITY} to compare with that program.")
        return []
    async with rig() as stage, stage.pipeline():
        pass  # The servers' programs are downloaded on first use, which needs the network.
    return await on_loopback_alone(compare, options)
