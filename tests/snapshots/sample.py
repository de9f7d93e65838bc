"""A small cluster's streams, Redis keys and command output, saved as one version left them."""

import json
from pathlib import Path

from bench.rig import rig
from schedbus import NODE, POD, Controller, TerminalError, on
from schedbus.bus.jetstream import Reply, call
from schedbus.bus.streams import Stream, streams_of
from schedbus.runtime.version import VERSION
from tests.support import objects
from tests.support.streams import first_from
from tests.support.waiting import eventually

FOLDER = Path(__file__).parent
CURRENT = FOLDER / f"state-{VERSION}.json"
CLUSTER = "sample"
GPU = {"nvidia.com/gpu": "2"}
ANSWERS = ("nodes --pods --group-by pool", "topology", "estimate --request cpu=1")
"""Commands whose output follows from the state alone."""
REPORTS = ("status", "queue", "verify")
_READ = {
    "hash": ["HGETALL"],
    "set": ["SMEMBERS"],
    "zset": ["ZRANGE", 0, -1],
    "stream": ["XRANGE", "-", "+"],
}


def manifests():
    return [
        objects.node("n1.example", labels={"pool": "gpu"}, extended={"nvidia.com/gpu": "4"}),
        objects.node("n2", taints=[{"key": "reserved", "effect": "NoSchedule"}]),
        objects.nrt("n2", policy="single-numa-node"),
        objects.nodemetric("n2"),
        objects.colocation(),
        objects.pod("train", node="n1.example", cpu="2", memory="1Gi", extended=GPU),
        objects.pod("waiting", cpu="1", schedulerName="volcano"),
        objects.pod("gone", node="n2", cpu="1"),
        objects.replicaset("web"),
        objects.statefulset("database"),
        objects.broadcastjob("warm-up"),
        objects.resourcequota("limit", {"pods": "9"}, used={"pods": "0"}, namespace="team"),
    ]


async def _refuse(key, ctx):
    raise TerminalError("refused, for the sample")


async def save():
    async with rig() as servers, servers.pipeline(cluster_name=CLUSTER) as pipeline:
        for manifest in manifests():
            await objects.create(servers.api, manifest)
        await pipeline.start("podgroup", "batchresource", Controller("own", [on(NODE)], _refuse))
        await servers.api.delete(POD.resource, "default/gone", gracePeriodSeconds=0)
        await pipeline.cached(POD, "default/gone", lambda pod: pod is None)
        names = {"podgroup", "batchresource", "own"}
        await eventually(lambda: names == {outcome.controller for outcome in pipeline.outcomes})
        for name in names:
            await pipeline.idle(name)
        await pipeline.services[-1].stop()
        output = {}
        for command in (*reversed(REPORTS), *ANSWERS):
            output[command] = (await pipeline.command(*command.split(), "-o", "json")).json

        async def at_rest():
            """Each stream ends with a marker, so that it can be confirmed with no watcher."""
            for stream in await _streams(pipeline.bus):
                assert stream["messages"][-1][1].endswith("._sync")

        await eventually(at_rest)
        await pipeline.stop()
        state = {
            "clusterUid": await servers.api.cluster_uid(),
            "streams": await _streams(pipeline.bus),
            "redis": await _keys(pipeline.store),
            "output": output,
        }
        text = json.dumps(state, indent=1)
        for number, service in enumerate(pipeline.services):
            text = text.replace(service.health.replica, f"replica-{number}")
        CURRENT.write_text(text + "\n")


async def _streams(bus):
    found = []
    for kind, info in sorted((await streams_of(bus)).items()):
        messages, stream = [], Stream(bus, kind)
        while each := await first_from(stream, messages[-1][0] + 1 if messages else 1):
            messages.append([each.sequence, each.subject, each.data.decode()])
        found.append({"config": info.config, "messages": messages})
    return found


async def _keys(store):
    """As the commands that make them again: what DUMP writes, an older Redis cannot read."""
    commands = []
    for key in sorted(await store.command("KEYS", store.key("*"))):
        kind = (await store.command("TYPE", key)).decode()
        verb, *rest = _READ[kind]
        value = await store.command(verb, key, *rest)
        if kind == "hash":
            commands += [["HSET", key, *pair] for pair in sorted(value.items())]
        elif kind == "set":
            commands.append(["SADD", key, *sorted(value)])
        elif kind == "zset":
            for member in value:
                score = await store.command("ZSCORE", key, member)
                commands.append(["ZADD", key, repr(score).encode(), member])
        else:
            commands += [["XADD", key, at, *sum(entry.items(), ())] for at, entry in value]
    return [[verb, *(word.decode("latin-1") for word in words)] for verb, *words in commands]


def load(path, cluster_uid=None):
    """With `cluster_uid`, as if that cluster had left it."""
    text = path.read_text()
    saved = json.loads(text)
    return json.loads(text.replace(saved["clusterUid"], cluster_uid)) if cluster_uid else saved


async def restore_streams(bus, state):
    for stream in state["streams"]:
        await call(bus, f"STREAM.CREATE.{stream['config']['name']}", stream["config"], Reply)
        last = 0
        for sequence, subject, data in stream["messages"]:
            # Each copy replaces the one before, which leaves the gaps that there were.
            for _ in range(sequence - last):
                await bus.request(subject, data.encode())
            last = sequence


async def restore_redis(store, state):
    for verb, *words in state["redis"]:
        await store.command(verb, *(word.encode("latin-1") for word in words))
