"""The worked example of docs/batchresource.md, as manifests and as structs."""

import json

import msgspec

from schedbus.model.koordinator import BATCH_CPU, BATCH_MEMORY, NodeMetric
from schedbus.model.node import Node
from schedbus.model.pod import Pod
from schedbus.model.topology import NodeResourceTopology
from schedbus_reconciler.batchresource.annotations import RESOURCE_STATUS
from schedbus_reconciler.batchresource.config import Strategy
from schedbus_reconciler.batchresource.formula import offer
from tests.support import objects

MI, GI = 2**20, 2**30

_STRUCTS = {
    "Node": Node,
    "Pod": Pod,
    "NodeMetric": NodeMetric,
    "NodeResourceTopology": NodeResourceTopology,
}


def struct(manifest):
    return msgspec.convert(manifest, _STRUCTS[manifest["kind"]])


def batch(cpu, memory):
    return {BATCH_CPU: cpu, BATCH_MEMORY: memory}


def placed(*zones):
    return {RESOURCE_STATUS: json.dumps({"numaNodeResources": [{"node": each} for each in zones]})}


def node(name="n", **options):
    capacity = {"cpu": "16", "memory": "40Gi"}
    return objects.node(name, cpu="15", memory="38Gi", capacity=capacity, **options)


def pod_a(name="n", **options):
    options = {"annotations": placed(0), **options}
    return objects.pod(f"{name}-a", node=name, cpu="4", memory="8Gi", **options)


def pod_b(name="n", **options):
    return objects.pod(f"{name}-b", node=name, cpu="1", memory="2Gi", **options)


def metric(name="n", *, cpu="2", age=0):
    """`cpu` is what pod A uses."""
    pods = {f"default/{name}-a": {"cpu": cpu, "memory": "10Gi"}}
    return objects.nodemetric(name, system={"cpu": "500m", "memory": "3Gi"}, pods=pods, age=age)


def nrt(name="n", zones=2, **options):
    size = {"cpu": "8", "memory": "20Gi"}
    return objects.nrt(name, [objects.zone(index, size) for index in range(zones)], **options)


def offered(*, on=None, pods=None, report=None, **strategy):
    """The example's offer, with any of its parts replaced."""
    pods = [pod_a(), pod_b()] if pods is None else pods
    status = struct(report or metric()).status
    return offer(struct(on or node()), map(struct, pods), status, Strategy(True, **strategy))
