"""Volcano's Job."""

from collections.abc import Iterator

from schedbus.workloads.objects import Manifest, Objects
from schedbus.workloads.roles import Readers, Role, extended, labelled
from schedbus.workloads.templates import VOLUMES


def _job(manifest: Manifest, _: Objects) -> Iterator[Role]:
    spec = manifest.body["spec"]
    for number, task in enumerate(spec["tasks"].elements()):
        name = task["name"].text() or f"default{number}"
        template = extended(
            labelled(
                task["template"],
                {"volcano.sh/job-name": manifest.name, "volcano.sh/task-spec": name},
            ),
            schedulerName=spec["schedulerName"].text() or "volcano",
            priorityClassName=spec["priorityClassName"].text(),
        )
        ignored = (VOLUMES,) if spec["volumes"] else ()
        yield Role(template, task["replicas"].count(default=0), name, ignored=ignored)


READERS: Readers = {("batch.volcano.sh", "Job"): _job}
