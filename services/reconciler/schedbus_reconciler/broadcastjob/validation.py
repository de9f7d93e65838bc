"""The rules that OpenKruise's webhook holds a job to. Its CRD has none."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from schedbus.model.errors import InputError
from schedbus.model.kruise import BroadcastJob, BroadcastJobSpec
from schedbus.model.pod import PodTemplate
from schedbus.model.validation import futile_comparisons, pod_spec_faults
from schedbus_reconciler.broadcastjob.pods import NAME_LABEL, UID_LABEL

_NAME = re.compile(r"[A-Za-z0-9-]{1,63}")
_PERCENT = re.compile(r"[0-9]{1,10}%")


class InvalidJobError(InputError):
    """Names each field that is wrong, and quotes no value but a bad quantity."""


def read_job(live: Mapping[str, Any]) -> BroadcastJob:
    try:
        job = msgspec.convert(without_nulls(live), BroadcastJob)
    except msgspec.ValidationError as error:
        # msgspec gives the path only in its text.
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
    for fault in (*pod_spec_faults(template.spec), *futile_comparisons(template.spec)):
        yield f"spec.template.spec.{fault}"
