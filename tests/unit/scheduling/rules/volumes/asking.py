"""Three nodes of four pods each: a and b in the east, and c in the west."""

from dataclasses import replace

from schedbus import read_workload
from schedbus.scheduling.solve.estimate import estimate
from tests.support.clusters import HOST, cluster_of
from tests.support.objects import node, pod
from tests.support.storage import STATIC, bound, claim, storage_class, volume, with_claims

ZONE = "topology.kubernetes.io/zone"
EAST, WEST = {ZONE: ["east"]}, {ZONE: ["west"]}
NODES = [
    node(name, cpu="4", labels={HOST: name, ZONE: zone})
    for name, zone in (("a", "east"), ("b", "east"), ("c", "west"))
]
CLASSES = [
    storage_class("disk"),
    storage_class("local", STATIC),
    storage_class("now", volumeBindingMode="Immediate"),
]


def ask(objects, *files, **options):
    """`objects` are in the cluster, and `files` have the workload."""
    query = read_workload(*files, **options).query()
    return estimate(query, cluster_of([*NODES, *CLASSES, *objects]))


def ask_without(key, objects, *files):
    """The answers of a fork from which one pod was removed, and then of the original."""
    query, cluster = read_workload(*files).query(), cluster_of([*NODES, *CLASSES, *objects])
    fork = cluster.state.fork()
    fork.remove_pod(key)
    return estimate(query, replace(cluster, state=fork)), estimate(query, cluster)


def using(*volumes, name="web", **spec):
    return pod(name, cpu="1", volumes=list(volumes), **spec)


def database(of="disk", size="1Gi", **options):
    return with_claims("db", {"data": claim("", size, of)["spec"]}, cpu="1", **options)


def taken(name, modes=("ReadWriteOnce",), **options):
    """A claim that is bound to the volume `pv-NAME`."""
    return bound(claim(name, accessModes=list(modes)), volume(f"pv-{name}", **options))


def local(node_name, *sizes):
    return [
        volume(f"{node_name}-{at}", size, "local", on={HOST: [node_name]})
        for at, size in enumerate(sizes)
    ]
