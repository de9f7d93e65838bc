"""OpenKruise's workloads."""

from collections.abc import Iterator

from schedbus.workloads.objects import Manifest, Objects
from schedbus.workloads.operators.builtin import daemon_set, like_deployment, on_each_node
from schedbus.workloads.roles import Readers, Role


def _broadcast_job(manifest: Manifest, _: Objects) -> Iterator[Role]:
    yield on_each_node(manifest, manifest.body["spec"]["template"])


READERS: Readers = {
    ("apps.kruise.io", "BroadcastJob"): _broadcast_job,
    ("apps.kruise.io", "CloneSet"): like_deployment,
    ("apps.kruise.io", "DaemonSet"): daemon_set,
    ("apps.kruise.io", "StatefulSet"): like_deployment,
}
