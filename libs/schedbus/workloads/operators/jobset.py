"""JobSet."""

from collections.abc import Iterator

from schedbus.workloads.objects import Manifest, Objects
from schedbus.workloads.operators.builtin import pods_at_once
from schedbus.workloads.roles import Readers, Role, labelled


def _job_set(manifest: Manifest, _: Objects) -> Iterator[Role]:
    for jobs in manifest.body["spec"]["replicatedJobs"].elements():
        name, job = jobs["name"].text(), jobs["template"]["spec"]
        labels = {
            "jobset.sigs.k8s.io/jobset-name": manifest.name,
            "jobset.sigs.k8s.io/replicatedjob-name": name,
        }
        pods = jobs["replicas"].count() * pods_at_once(job)
        yield Role(labelled(job["template"], labels), pods, name)


READERS: Readers = {("jobset.x-k8s.io", "JobSet"): _job_set}
