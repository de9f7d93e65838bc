"""The rules that OpenKruise's webhook holds a job to. Its CRD has none."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from schedbus.model.errors import InputError
from schedbus.model.kruise import BroadcastJob, BroadcastJobSpec
from schedbus.model.meta import Requirement
from schedbus.model.pod import PodSpec, PodTemplate
from schedbus.model.quantity import QuantityError, ResourceList, nanos
from schedbus_reconciler.broadcastjob.pods import NAME_LABEL, UID_LABEL

_NAME = re.compile(r"[A-Za-z0-9-]{1,63}")
_PERCENT = re.compile(r"[0-9]{1,10}%")
_LABEL_VALUE = re.compile(r"([A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?)?", re.ASCII)
_SETS = ("In", "NotIn")
_TERMS = "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"


class InvalidJobError(InputError):
    """Names each field that is wrong, and quotes no value."""


def read_job(live: Mapping[str, Any]) -> BroadcastJob:
    try:
        job = msgspec.convert(without_nulls(live), BroadcastJob)
    except msgspec.ValidationError as error:
        what, _, where = str(error).partition(" - at `$.")
        raise InvalidJobError(f"{where.rstrip('`')}: {what}") from None
    if found := list(problems(job)):
        raise InvalidJobError("; ".join(found))
    return job


def without_nulls(value: Any) -> Any:
    """The API server stores a template as it was written, and an empty YAML field is a null."""
    if isinstance(value, Mapping):
        return {name: without_nulls(each) for name, each in value.items() if each is not None}
    if isinstance(value, list):
        return [without_nulls(each) for each in value]
    return value


def problems(job: BroadcastJob) -> Iterator[str]:
    """What is wrong with a job. The API server judges the rest of its template, as a pod."""
    if not _NAME.fullmatch(job.metadata.name):
        yield "metadata.name: must be at most 63 letters, digits or '-'"
    yield from _policy_problems(job.spec)
    yield from _template_problems(job.spec.template)


def _policy_problems(spec: BroadcastJobSpec) -> Iterator[str]:
    completion, failure = spec.completion_policy, spec.failure_policy
    if completion.type not in ("", "Always", "Never"):
        yield "spec.completionPolicy.type: must be Always or Never"
    if failure.type not in ("", "FailFast", "Continue", "Pause"):
        yield "spec.failurePolicy.type: must be FailFast, Continue or Pause"
    if isinstance(spec.parallelism, str) and not _PERCENT.fullmatch(spec.parallelism):
        yield "spec.parallelism: must be a number, or a percentage such as 25%"
    timers = {
        "completionPolicy.activeDeadlineSeconds": completion.active_deadline_seconds,
        "completionPolicy.ttlSecondsAfterFinished": completion.ttl_seconds_after_finished,
    }
    others = {"parallelism": spec.parallelism, "failurePolicy.restartLimit": failure.restart_limit}
    for name, value in {**timers, **others}.items():
        if isinstance(value, int) and value < 0:
            yield f"spec.{name}: must not be negative"
    for name, seconds in timers.items():
        if seconds is not None and completion.type == "Never":
            yield f"spec.{name}: must not be set when the type is Never"


def _template_problems(template: PodTemplate) -> Iterator[str]:
    for label in (NAME_LABEL, UID_LABEL):
        if label in template.metadata.labels:
            yield f"spec.template.metadata.labels[{label}]: is set by the controller"
    if template.spec.restart_policy not in ("Never", "OnFailure"):
        yield "spec.template.spec.restartPolicy: must be Never or OnFailure"
    if not template.spec.containers:
        yield "spec.template.spec.containers: must not be empty"
    # Nothing else would report these: a job that fits no node offers the API server no pod.
    for found in (_selection_problems, _toleration_problems, _quantity_problems):
        yield from (f"spec.template.spec.{each}" for each in found(template.spec))


def _selection_problems(spec: PodSpec) -> Iterator[str]:
    for label, value in spec.node_selector.items():
        if not _LABEL_VALUE.fullmatch(value):
            yield f"nodeSelector[{label}]: must be a label value"
    if spec.node_affinity == ():
        yield f"{_TERMS}: must not be empty"
    for at, term in enumerate(spec.node_affinity or ()):
        for index, each in enumerate(term.match_expressions):
            if problem := _expression_problem(each):
                yield f"{_TERMS}[{at}].matchExpressions[{index}].{problem}"
        for index, each in enumerate(term.match_fields):
            if (each.key, len(each.values)) != ("metadata.name", 1) or each.operator not in _SETS:
                yield (
                    f"{_TERMS}[{at}].matchFields[{index}]: "
                    "must be metadata.name, In or NotIn, and one value"
                )


def _expression_problem(expression: Requirement) -> str | None:
    operator, values = expression.operator, expression.values
    if operator in _SETS:
        legal, wanted = bool(values) and all(map(_LABEL_VALUE.fullmatch, values)), "label values"
    elif operator in ("Exists", "DoesNotExist"):
        legal, wanted = not values, "no value"
    elif operator in ("Gt", "Lt"):
        legal, wanted = len(values) == 1 and values[0].isdecimal(), "one whole number"
    else:
        return "operator: must be In, NotIn, Exists, DoesNotExist, Gt or Lt"
    return None if legal else f"values: {operator} takes {wanted}"


def _toleration_problems(spec: PodSpec) -> Iterator[str]:
    for at, toleration in enumerate(spec.tolerations):
        if toleration.operator not in ("", "Equal", "Exists"):
            yield f"tolerations[{at}].operator: must be Equal or Exists"
        if toleration.effect not in ("", "NoSchedule", "PreferNoSchedule", "NoExecute"):
            yield f"tolerations[{at}].effect: must be NoSchedule, PreferNoSchedule or NoExecute"


def _quantity_problems(spec: PodSpec) -> Iterator[str]:
    for path, resources in _resource_lists(spec):
        for name, quantity in resources.items():
            try:
                if nanos(quantity) < 0:
                    yield f"{path}[{name}]: must not be negative"
            except QuantityError:
                yield f"{path}[{name}]: must be a quantity such as 500m or 4Gi"


def _resource_lists(spec: PodSpec) -> Iterator[tuple[str, ResourceList]]:
    yield "overhead", spec.overhead
    found = {"resources": spec.resources} if spec.resources else {}
    for field, each in (("containers", spec.containers), ("initContainers", spec.init_containers)):
        found |= {f"{field}[{at}].resources": one.resources for at, one in enumerate(each)}
    for path, resources in found.items():
        yield f"{path}.requests", resources.requests
        yield f"{path}.limits", resources.limits
