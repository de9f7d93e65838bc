"""JobSet."""

from collections.abc import Iterator
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from schedbus.model.estimates import ExclusiveGroups
from schedbus.workloads.edits import (
    extended,
    keeping_exclusive,
    labelled,
    on_nodes_with,
)
from schedbus.workloads.fields import Field
from schedbus.workloads.objects import Manifest
from schedbus.workloads.operators.builtin import (
    job_pod,
    pods_at_once,
)
from schedbus.workloads.roles import Readers, Role
from schedbus.workloads.templates import OPERATOR_CLAIMS

_PREFIX = "jobset.sigs.k8s.io"
_JOB_KEY = f"{_PREFIX}/job-key"
_PRIORITY = f"{_PREFIX}/priority"
_EXCLUSIVE = f"alpha.{_PREFIX}/exclusive-topology"
_BY_NODE_LABELS = f"alpha.{_PREFIX}/node-selector"
_NODE_LABEL = f"alpha.{_PREFIX}/namespaced-job"
_MAX_LABELLED_JOBS = 1000


def job_set_roles(manifest: Manifest, job_set: Field) -> Iterator[Role]:
    """`manifest` is the JobSet, or the object that it is made for and named after."""
    spec = job_set["spec"]
    replicated = spec["replicatedJobs"].elements()
    sizes = {each["name"].text(): _size(each) for each in replicated}
    other_steps = _other_steps(spec["replicatedJobs"], sizes)
    for jobs in replicated:
        name, count = jobs["name"].text(), jobs["replicas"].count()
        labels = {
            f"{_PREFIX}/jobset-name": manifest.name,
            f"{_PREFIX}/replicatedjob-name": name,
            f"{_PREFIX}/group-name": jobs["groupName"].text() or "default",
            # Each job has its own. One value for them all is enough to meet other jobs' rules.
            _JOB_KEY: manifest.digest(name),
        }
        job = jobs["template"]["spec"]
        pod = job_pod(job, f"{manifest.name}-{name}-0") if count == 1 else job["template"]
        if not pod["spec"]["priorityClassName"]:
            labels[_PRIORITY] = "0"
        role = Role(
            labelled(pod, labels),
            _size(jobs),
            name,
            other_step=name in other_steps,
            ignored=(OPERATOR_CLAIMS,) if spec["volumeClaimPolicies"] else (),
        )
        annotations: dict[str, Field] = {}
        for holder in (job_set, jobs["template"]):
            if (own := holder["metadata"]["annotations"])[_EXCLUSIVE]:
                annotations |= {
                    key: own[key] for key in (_EXCLUSIVE, _BY_NODE_LABELS) if key in own.value
                }
        if not annotations or not role.replicas:
            yield role
        elif _BY_NODE_LABELS in annotations:
            yield _on_labelled_nodes(manifest, role, jobs["replicas"])
        else:
            yield _exclusive(manifest, role, annotations[_EXCLUSIVE].text(), count)


def _size(jobs: Field) -> int:
    return jobs["replicas"].count() * pods_at_once(jobs["template"]["spec"])


def _exclusive(manifest: Manifest, role: Role, key: str, jobs: int) -> Role:
    """Jobs keep apart from those of their own priority; from all, if a class hides its value."""
    pod, same_priority = role.template, []
    if not pod["spec"]["priorityClassName"]:
        same_priority = [{"key": _PRIORITY, "operator": "In", "values": ["0"]}]
    pod = keeping_exclusive(pod, key, _JOB_KEY, namespaceSelector={}, expressions=same_priority)
    groups = ExclusiveGroups(name=manifest.digest(role.name), topology_key=key, count=jobs)
    return replace(role, template=pod, exclusive=groups)


def _on_labelled_nodes(manifest: Manifest, role: Role, jobs: Field) -> Role:
    """Each job selects the nodes that were labelled for it beforehand."""
    if (count := jobs.count()) > _MAX_LABELLED_JOBS:
        raise jobs.error(f"schedbus reads at most {_MAX_LABELLED_JOBS} jobs with their own nodes")
    values = [f"{manifest.namespace}_{manifest.name}-{role.name}-{i}" for i in range(count)]
    toleration = {
        "key": f"alpha.{_PREFIX}/no-schedule",
        "operator": "Exists",
        "effect": "NoSchedule",
    }
    pod = on_nodes_with(extended(role.template, tolerations=[toleration]), _NODE_LABEL, values)
    groups = ExclusiveGroups(name=manifest.digest(role.name), topology_key=_NODE_LABEL, count=count)
    return replace(role, template=pod, exclusive=groups)


def _other_steps(replicated: Field, sizes: dict[str, int]) -> set[str]:
    """The jobs that end before the largest starts, or start after it has ended."""
    needs = {
        jobs["name"].text(): {
            each["name"].text(): each["status"].text() == "Complete"
            for each in jobs["dependsOn"].elements()
        }
        for jobs in replicated.elements()
    }
    ended: dict[str, set[str]] = {}
    try:
        for name in TopologicalSorter(needs).static_order():
            ended[name] = set()
            for earlier, complete in needs.get(name, {}).items():
                ended[name] |= ended[earlier] | ({earlier} if complete else set())
    except CycleError:
        raise replicated.error("`dependsOn` goes round in a circle") from None
    main = max(reversed(sizes), key=sizes.__getitem__, default="")
    return ended.get(main, set()) | {name for name in sizes if main in ended[name]}


READERS: Readers = {
    ("jobset.x-k8s.io", "JobSet"): lambda manifest, _: job_set_roles(manifest, manifest.body)
}
