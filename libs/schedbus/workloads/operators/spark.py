"""Kubeflow's Spark operator: the pods that Spark builds, and what the webhook adds to them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from schedbus.workloads.edits import (
    Json,
    extended,
    labelled,
    main_container,
    with_container,
    with_port,
)
from schedbus.workloads.fields import Field
from schedbus.workloads.objects import Manifest, Objects
from schedbus.workloads.roles import Readers, Role
from schedbus.workloads.templates import OPERATOR_CLAIMS

_SIZE = re.compile(r"([0-9]{1,18})(?:([kmgtp])b?|(b))?", re.IGNORECASE)
_FACTOR = re.compile(r"[0-9]{1,3}(\.[0-9]*)?|\.[0-9]+")
_PORTS = {
    "driver": {"driver-rpc-port": 7078, "blockmanager": 7079, "spark-ui": 4040},
    "executor": {"blockmanager": 7079},
}


@dataclass(frozen=True)
class _Options:
    """The settings of the driver or the executors. A field of the spec overrides `sparkConf`."""

    app: Field
    role: str

    @property
    def own(self) -> Field:
        return self.app[self.role]

    def conf(self, *keys: str) -> Field:
        """The first of these properties that is set. `*` stands for the role."""
        found = [self.app["sparkConf"][f"spark.{key.replace('*', self.role)}"] for key in keys]
        return next(filter(None, found), found[0])

    def conf_under(self, prefix: str) -> dict[str, str]:
        prefix, entries = (
            f"spark.{prefix.replace('*', self.role)}.",
            self.app["sparkConf"].entries(),
        )
        return {k.removeprefix(prefix): v.text() for k, v in entries if k.startswith(prefix)}


def _application(manifest: Manifest, _: Objects) -> Iterator[Role]:
    return _roles(manifest, manifest.body["spec"])


def _scheduled(manifest: Manifest, _: Objects) -> Iterator[Role]:
    return _roles(manifest, manifest.body["spec"]["template"])


def _roles(manifest: Manifest, app: Field) -> Iterator[Role]:
    for options in (_Options(app, "driver"), _Options(app, "executor")):
        ignored = (
            ["Spark's pod template file"] if options.conf("kubernetes.*.podTemplateFile") else []
        )
        if options.conf_under("kubernetes.*.volumes.persistentVolumeClaim"):
            ignored.append(OPERATOR_CLAIMS)
        pods = 1 if options.role == "driver" else _executors(options)
        yield Role(_pod(manifest, options), pods, options.role, ignored=tuple(ignored))


def _executors(options: _Options) -> int:
    """With dynamic allocation, the number that it starts with."""
    dynamic, own = options.app["dynamicAllocation"], options.own["instances"]
    enabled = dynamic["enabled"].flag() or _is_true(options.conf("dynamicAllocation.enabled"))
    instances = own.count(_number(options.conf("executor.instances"), 0 if enabled else 1))
    floors = (
        dynamic[key].count(_number(options.conf(f"dynamicAllocation.{key}"), 0))
        for key in ("initialExecutors", "minExecutors")
    )
    return max(instances, *floors) if enabled else instances


def _pod(manifest: Manifest, options: _Options) -> Field:
    app, own, role = options.app, options.own, options.role
    name = f"spark-kubernetes-{role}"
    pod = own["template"]
    if not pod["spec"]["containers"]:
        pod = Field(extended(pod, containers=[{"name": name}]).value, f"({role})")
    image = (own["image"] or app["image"]).text() or "spark"
    ports = [{"containerPort": each["containerPort"].value} for each in own["ports"].elements()]
    additions = {"image": image, "resources": _resources(options), "ports": ports}
    pod = with_container(pod, name, main_container(pod, name).patched(additions))
    for port, number in _PORTS[role].items():
        pod = with_port(pod, number, port, on=name)
    mounted = {
        mount["name"].text()
        for holder in (own, *own["sidecars"].elements(), *own["initContainers"].elements())
        for mount in holder["volumeMounts"].elements()
    }
    named = options.conf("kubernetes.*.scheduler.name", "kubernetes.scheduler.name")
    spec = {
        "containers": [each.value for each in own["sidecars"].elements()],
        "hostNetwork": own["hostNetwork"].flag() or None,
        "initContainers": [each.value for each in own["initContainers"].elements()],
        "nodeSelector": options.conf_under("kubernetes.node.selector")
        | app["nodeSelector"].texts()
        | options.conf_under("kubernetes.*.node.selector")
        | own["nodeSelector"].texts(),
        "priorityClassName": own["priorityClassName"].text() or None,
        "schedulerName": (app["batchScheduler"] or own["schedulerName"] or named).text() or None,
        "tolerations": [each.value for each in own["tolerations"].elements()],
        "volumes": [e.value for e in app["volumes"].elements() if e["name"].text() in mounted],
    }
    pod = pod.patched({"spec": spec})
    if own["affinity"]:
        pod = pod.having("spec", pod["spec"].having("affinity", own["affinity"].value).value)
    labels = manifest.body["metadata"]["labels"].texts() | options.conf_under("kubernetes.*.label")
    fixed = {"spark-role": role, "sparkoperator.k8s.io/app-name": manifest.name}
    return labelled(pod, labels | own["labels"].texts() | fixed)


def _resources(options: _Options) -> Json:
    own, memory = options.own, f"{_memory(options)}Mi"
    cores = own["cores"].count(_number(options.conf("*.cores"), 1))
    cpu = (own["coreRequest"] or options.conf("kubernetes.*.request.cores")).value or cores
    limits = {
        "cpu": (own["coreLimit"] or options.conf("kubernetes.*.limit.cores")).value,
        "memory": _memory_limit(own["memoryLimit"]) or memory,
    }
    devices = options.conf_under("*.resource")
    for key, amount in devices.items():
        device = key.removesuffix(".amount")
        if vendor := devices.get(f"{device}.vendor"):
            limits[f"{vendor}/{device}"] = amount
    if (gpu := own["gpu"])["name"] and gpu["quantity"].count(0):
        limits[gpu["name"].text()] = gpu["quantity"].count()
    return {"requests": {"cpu": cpu, "memory": memory}, "limits": limits}


def _memory(options: _Options) -> int:
    """In MiB: the heap, its overhead, and for an executor what it keeps outside the heap."""
    own, kind = options.own, options.app["type"].text()
    heap = _mebibytes(own["memory"] or options.conf("*.memory"), 1024)
    given = options.conf("*.memoryOverheadFactor") or options.app["memoryOverheadFactor"]
    given = given or options.conf("kubernetes.memoryOverheadFactor")
    if given and not _FACTOR.fullmatch(given.text()):
        raise given.error('must be a fraction such as "0.1"')
    factor = float(given.text()) if given else 0.4 if kind in ("Python", "R") else 0.1
    usual = max(int(heap * factor), _mebibytes(options.conf("*.minMemoryOverhead"), 384))
    total = heap + _mebibytes(own["memoryOverhead"] or options.conf("*.memoryOverhead"), usual)
    if options.role == "executor" and kind == "Python":
        total += _mebibytes(options.conf("executor.pyspark.memory"), 0)
    if options.role == "executor" and _is_true(options.conf("memory.offHeap.enabled")):
        total += _mebibytes(options.conf("memory.offHeap.size"), 0, bare="b")
    return total


def _memory_limit(size: Field) -> str:
    """The webhook takes Kubernetes' spelling as well as Java's."""
    return (
        f"{_mebibytes(size, 0)}Mi"
        if size.text()[-1:].isalpha() and _SIZE.fullmatch(size.text())
        else size.text()
    )


def _mebibytes(size: Field, default: int, *, bare: str = "m") -> int:
    """A size as Java writes it, where `g` is 2^30. `bare` is the unit of a number alone."""
    if not size:
        return default
    if not (match := _SIZE.fullmatch(size.text().strip())):
        raise size.error("must be a size as Spark writes it, such as 512m or 4g")
    return int(match[1]) << 10 * "bkmgtp".index((match[2] or match[3] or bare).lower()) >> 20


def _number(text: Field, default: int) -> int:
    if text and not re.fullmatch("[0-9]{1,9}", text.text()):
        raise text.error("must be a whole number")
    return int(text.text() or default)


def _is_true(text: Field) -> bool:
    return text.text().lower() == "true"


READERS: Readers = {
    ("sparkoperator.k8s.io", "SparkApplication"): _application,
    ("sparkoperator.k8s.io", "ScheduledSparkApplication"): _scheduled,
}
