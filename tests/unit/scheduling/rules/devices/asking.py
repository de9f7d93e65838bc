"""Nodes a and b in the east and c in the west, and a class of the GPUs that tests give them."""

from schedbus import read_workload
from schedbus.scheduling.solve.estimate import estimate
from schedbus_sandbox.devices import (
    claim_spec,
    claim_template,
    device,
    device_class,
    resource_slice,
    uses,
)
from tests.support.clusters import cluster_of, requirement
from tests.support.objects import node, pod

ROOT = "resource.kubernetes.io/pcieRoot"
EAST = {"nodeSelectorTerms": [{"matchExpressions": [requirement("zone", "In", "east")]}]}
BASE = [
    device_class(),
    *(
        node(name, cpu="16", pods=300, labels={"zone": zone})
        for name, zone in (("a", "east"), ("b", "east"), ("c", "west"))
    ),
]


def gpus(pool, count=8, **options):
    """The first four are on one PCIe root, and the others on another."""
    devices = [device(f"gpu-{n}", {"index": n, ROOT: f"pci{n // 4}"}) for n in range(count)]
    return resource_slice(pool, devices, **options)


def template(*requests, name="gpus", **options):
    return claim_template(name, claim_spec(*requests, **options))


def user(*claims, name="web", **options):
    return pod(name, resourceClaims=uses(*claims), **options)


def ask(objects, *files, unwatched=(), **options):
    """`objects` are in the cluster, and `files` have the workload."""
    query = read_workload(*files, **options).query()
    return estimate(query, cluster_of([*BASE, *objects], unwatched=unwatched))


def ask_for(objects, *claims, **options):
    """About a pod that uses these claims and templates, which are in the cluster."""
    return ask([*objects, *claims], user(*claims, **options))
