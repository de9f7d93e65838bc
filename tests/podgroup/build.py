"""The sandbox's manifests as the structs that the pure decisions take."""

import msgspec

from schedbus.model.pod import Pod
from schedbus.model.workloads import ReplicaSet, StatefulSet
from tests.support import objects


def reference(kind="ReplicaSet", uid="rs", controller=True):
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "name": uid,
        "uid": uid,
        "controller": controller,
    }


def pod(name="p", *, phase="", meta=None, **options):
    manifest = objects.pod(name, **{"schedulerName": "volcano", **options})
    manifest["metadata"] |= {"uid": f"uid-{name}", **(meta or {})}
    return msgspec.convert(manifest | {"status": {"phase": phase}}, Pod)


def owner(annotations=None, *, replicas=1, revision=None):
    body = {
        "metadata": {"uid": "rs", "annotations": annotations or {}},
        "spec": {"replicas": replicas},
        "status": {"updateRevision": revision},
    }
    return msgspec.convert(body, StatefulSet if revision else ReplicaSet)
