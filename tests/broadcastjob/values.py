"""Jobs, pods and nodes as the pure decisions take them."""

from datetime import UTC, datetime, timedelta

import msgspec

from schedbus.model.kruise import BroadcastJob
from schedbus.model.meta import ObjectMeta
from schedbus.model.node import Node
from schedbus.model.pod import Pod
from schedbus_reconciler.broadcastjob.pods import build_pod, members
from tests.support import objects

NOW = datetime(2030, 1, 1, 12, tzinfo=UTC)
META = ObjectMeta(name="sweep", namespace="default", uid="job-uid")
TAINT = {"key": "gpu", "effect": "NoSchedule"}
TOLERATION = {"key": "gpu", "operator": "Exists"}


def ago(seconds):
    return NOW - timedelta(seconds=seconds)


def requiring(*expressions, fields=()):
    """An `affinity` with one required node selector term."""
    term = {"matchExpressions": list(expressions), "matchFields": list(fields)}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    return {"nodeAffinity": required}


def job(*, status=None, deleted=False, **spec):
    manifest = objects.broadcastjob(META.name, **spec)
    manifest["metadata"] |= {"uid": META.uid, "deletionTimestamp": NOW if deleted else None}
    return msgspec.convert(manifest | {"status": status or {}}, BroadcastJob)


def node(name="a", **options):
    return msgspec.convert(objects.node(name, **options), Node)


def pod(on="a", phase="Running", *, terminating=False, restarts=0, init_restarts=0, **spec):
    template = {"spec": objects.pod_spec(**{"restartPolicy": "OnFailure", **spec})}
    manifest = build_pod(META, template, on)
    manifest["metadata"] |= {"uid": f"uid-{on}", "deletionTimestamp": NOW if terminating else None}
    manifest["status"] = {
        "phase": phase,
        "containerStatuses": [{"restartCount": restarts}],
        "initContainerStatuses": [{"restartCount": init_restarts}],
    }
    return msgspec.convert(manifest, Pod)


def member(*arguments, **options):
    return members(job(), [pod(*arguments, **options)])[0]
