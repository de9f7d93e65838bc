"""Volcano's Job and CronJob."""

import re
from collections.abc import Iterator

from schedbus.model.estimates import Gang
from schedbus.workloads.edits import (
    extended,
    labelled,
    with_port,
)
from schedbus.workloads.fields import Field
from schedbus.workloads.objects import Manifest, Objects
from schedbus.workloads.roles import Readers, Role
from schedbus.workloads.templates import OPERATOR_CLAIMS

_PLUGIN_PORTS = {"mpi": 22, "pytorch": 23456}
_RAY_HEAD_PORTS = {"port": 6379, "dashboardPort": 8265, "clientPort": 10001}


def _job(manifest: Manifest, _: Objects) -> Iterator[Role]:
    return _tasks(manifest, manifest.body["spec"])


def _cron_job(manifest: Manifest, _: Objects) -> Iterator[Role]:
    return _tasks(manifest, manifest.body["spec"]["jobTemplate"]["spec"])


def _tasks(manifest: Manifest, job: Field) -> Iterator[Role]:
    tasks = job["tasks"].elements()
    sizes, minimums = [each["replicas"].count(0) for each in tasks], [*map(_minimum, tasks)]
    total = job["minAvailable"].count(0) or sum(minimums)
    if total > sum(sizes):
        raise job["minAvailable"].error(f"is more than the {sum(sizes)} pods of all the tasks")
    # The scheduler holds tasks to their own minimums only if the job's covers them all.
    if total < sum(minimums):
        minimums = [0] * len(tasks)
    gang = Gang(name=manifest.identity, minimum=total) if total < sum(sizes) else None
    for number, (task, size, minimum) in enumerate(zip(tasks, sizes, minimums, strict=True)):
        name = task["name"].text() or f"default{number}"
        yield Role(
            _pod(manifest, job, task["template"], name),
            size,
            name,
            minimum=minimum if gang else None,
            gang=gang,
            ignored=tuple(_unmodelled(job, task)),
        )


def _minimum(task: Field) -> int:
    partitions, replicas = task["partitionPolicy"], task["replicas"].count(0)
    in_partitions = partitions["minPartitions"].count(0) * partitions["partitionSize"].count(0)
    if (minimum := task["minAvailable"].count(in_partitions or replicas)) > replicas:
        raise task["minAvailable"].error("is more than the task's replicas")
    return minimum


def _pod(manifest: Manifest, job: Field, template: Field, task: str) -> Field:
    labels = {
        "volcano.sh/job-name": manifest.name,
        "volcano.sh/job-namespace": manifest.namespace,
        "volcano.sh/queue-name": job["queue"].text() or "default",
        "volcano.sh/task-spec": task,
    }
    claims = dict.fromkeys(each["volumeClaimName"].text() for each in job["volumes"].elements())
    template = extended(
        labelled(template, labels),
        schedulerName=job["schedulerName"].text() or "volcano",
        priorityClassName=job["priorityClassName"].text() or None,
        volumes=[
            {"name": f"job-volume-{number}", "persistentVolumeClaim": {"claimName": claim}}
            for number, claim in enumerate(filter(None, claims))
        ],
    )
    for plugin, arguments in job["plugins"].entries():
        flags = _flags(arguments)
        ports = {"port": _PLUGIN_PORTS[plugin]} if plugin in _PLUGIN_PORTS else {}
        if plugin == "ray" and task == flags.get("head", "head"):
            ports = _RAY_HEAD_PORTS
        for flag, default in ports.items():
            given = flags.get(flag, "")
            template = with_port(
                template, int(given) if re.fullmatch("[0-9]{1,5}", given) else default
            )
    return template


def _flags(arguments: Field) -> dict[str, str]:
    """A plugin's arguments, which are Go's flags: `--port=22`, or `-port` and then `22`."""
    line = " ".join(each.text() for each in arguments.elements())
    return dict(re.findall(r"(?<!\S)--?(\w+)[= ](?!-)(\S+)", line))


def _unmodelled(job: Field, task: Field) -> Iterator[str]:
    if any(not each["volumeClaimName"] for each in job["volumes"].elements()):
        yield OPERATOR_CLAIMS
    topologies = (job["networkTopology"], task["partitionPolicy"]["networkTopology"])
    if any(each and each["mode"].text() != "soft" for each in topologies):
        yield "Volcano's network topology"
    if task["topologyPolicy"].text() not in ("", "none"):
        yield "Volcano's NUMA policy"


READERS: Readers = {("batch.volcano.sh", "Job"): _job, ("batch.volcano.sh", "CronJob"): _cron_job}
