"""Fills a control plane with nodes and pods of everyday size.

The API server takes about 400 pods a second. So one pod for each workload goes through it, and the
rest are copies of what it stored, put straight into etcd under other names, UIDs, nodes
and times.
"""

import asyncio
import base64
import time
import uuid
from datetime import datetime

import aiohttp

from schedbus.model.resources import PODS
from schedbus_sandbox.manifests import container, node, pod, timestamp
from schedbus_sandbox.seeding import create

WORKLOADS, ZONES = 50, 3
CPUS, GIBIBYTES = 64, 256
"""Of each node."""
_PUTS_AT_ONCE = 100


async def in_parallel(work, items, workers=16):
    items = iter(items)

    async def worker():
        for item in items:
            await work(item)

    await asyncio.gather(*(worker() for _ in range(workers)))


async def paced(work, rate, seconds):
    """Starts `work(step)` at an even rate, whether or not the earlier steps have ended."""
    began = time.monotonic()
    async with asyncio.TaskGroup() as group:
        for step in range(int(rate * seconds)):
            await asyncio.sleep(began + step / rate - time.monotonic())
            group.create_task(work(step))


def node_name(index):
    return f"node-{index:05}"


def pod_key(index):
    """The `namespace/name` of a pod that `populate` made."""
    workload = index % WORKLOADS
    return f"team-{workload % 10}/service-{workload}-{index:07}"


def everyday_node(index):
    labels = {"topology.kubernetes.io/zone": f"zone-{index % ZONES}", "kubernetes.io/os": "linux"}
    return node(node_name(index), cpu=str(CPUS), memory=f"{GIBIBYTES}Gi", labels=labels)


def everyday_pod(name, workload=0, place=0):
    """About 5 KB as JSON, with the status that a kubelet would report."""
    app = f"service-{workload}"
    volume = f"config-{name[-7:]}"  # As with kube-api-access-*, no two pods have the same.
    probe = {"httpGet": {"path": "/healthz", "port": 8080}, "periodSeconds": 10}
    main = container(
        cpu=f"{100 + 10 * workload}m",
        memory=f"{128 + 16 * workload}Mi",
        args=["--config=/etc/app/config.yaml", "--listen=:8080"],
        env=[{"name": f"SETTING_{n}", "value": f"value-of-setting-{n}"} for n in range(8)],
        ports=[{"name": "http", "containerPort": 8080}],
        livenessProbe=probe,
        readinessProbe=probe,
        volumeMounts=[{"name": volume, "mountPath": "/etc/app"}],
    )
    owner = {"name": f"{app}-7d9f8b6c5d", "uid": str(uuid.UUID(int=workload + 1))}
    built = pod(
        name,
        namespace=f"team-{workload % 10}",
        labels={"app": app, "pod-template-hash": "7d9f8b6c5d", "tier": "backend"},
        annotations={"prometheus.io/scrape": "true", "prometheus.io/port": "8080"},
        owner={"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": owner},
        node=node_name(place),
        containers=[main],
        volumes=[{"name": volume, "configMap": {"name": app}}],
    )
    started = {"running": {"startedAt": timestamp()}}
    running = {"name": "main", "image": main["image"], "imageID": "", "ready": True}
    built["status"] = {
        "phase": "Running",
        "podIP": "10.0.0.1",
        "conditions": [
            {"type": name, "status": "True", "lastTransitionTime": timestamp()}
            for name in ("Initialized", "Ready", "PodScheduled")
        ],
        "containerStatuses": [running | {"restartCount": 0, "state": started}],
    }
    return built


async def populate(plane, api, nodes, pods):
    """Grow the cluster to this size. `nodes` and `pods` are ranges of indexes."""
    await in_parallel(lambda index: create(api, everyday_node(index)), nodes)
    tls = plane.etcd.authority.client_context(plane.etcd.identity)
    async with aiohttp.ClientSession(
        plane.etcd.url, connector=aiohttp.TCPConnector(ssl=tls), raise_for_status=True
    ) as etcd:
        moulds = [await _mould(api, etcd, workload) for workload in range(WORKLOADS)]
        for first in range(0, len(pods), _PUTS_AT_ONCE):
            puts = [
                moulds[index % WORKLOADS](index, nodes[index % len(nodes)])
                for index in pods[first : first + _PUTS_AT_ONCE]
            ]
            async with etcd.post("/v3/kv/txn", json={"success": puts}) as answer:
                await answer.read()


async def _mould(api, etcd, workload):
    """A function from an index and a node to an etcd put. Every field keeps its length."""
    name = f"service-{workload}-xxxxxxx"
    meta = (await create(api, everyday_pod(name, workload)))["metadata"]
    key = f"/registry/pods/{meta['namespace']}/{name}".encode()
    async with etcd.post("/v3/kv/range", json={"key": _text(key)}) as answer:
        stored = base64.b64decode((await answer.json())["kvs"][0]["value"])
    await api.delete(PODS, f"{meta['namespace']}/{name}", gracePeriodSeconds=0)

    born = int(datetime.fromisoformat(meta["creationTimestamp"]).timestamp())

    def put(index, place):
        suffix = f"{index:07}".encode()
        value = stored.replace(b"xxxxxxx", suffix)
        value = value.replace(meta["uid"].encode(), str(uuid.uuid4()).encode())
        value = value.replace(node_name(0).encode(), node_name(place).encode())
        for second in range(born - 2, born + 3):
            value = value.replace(_time(second), _time(second - 10 - index))
        return {
            "requestPut": {"key": _text(key.replace(b"xxxxxxx", suffix)), "value": _text(value)}
        }

    return put


def _time(seconds):
    """A protobuf Time of this century: field 1, as a varint of five bytes."""
    return bytes([8, *(seconds >> shift & 127 | 128 for shift in range(0, 28, 7)), seconds >> 28])


def _text(data):
    return base64.b64encode(data).decode()
