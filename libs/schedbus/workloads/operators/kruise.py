"""OpenKruise's workloads."""

from collections.abc import Iterator

from schedbus.workloads.objects import Manifest, Objects
from schedbus.workloads.operators.builtin import daemon_set
from schedbus.workloads.roles import Readers, Role


def _broadcast_job(manifest: Manifest, _: Objects) -> Iterator[Role]:
    yield Role(manifest.body["spec"]["template"], one_per_node=True)


READERS: Readers = {
    ("apps.kruise.io", "DaemonSet"): daemon_set,
    ("apps.kruise.io", "BroadcastJob"): _broadcast_job,
}
