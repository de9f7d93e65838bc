"""Has the API server finish each pod of a workload, with the caller's own credentials.

Only so can webhooks, policies and the optional admission plugins be seen. Nothing is stored.
"""

from dataclasses import replace

from msgspec import structs

from schedbus.kube import Api, ApiError
from schedbus.model.errors import UnavailableError
from schedbus.model.estimates import AdmissionRefusal
from schedbus.model.resources import PODS, Resource
from schedbus.workloads.edits import Json, extended
from schedbus.workloads.fields import Field, within
from schedbus.workloads.objects import Objects
from schedbus.workloads.workload import Part, Workload

_REVIEWS = Resource(
    "authorization.k8s.io/v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews", False
)
_REFUSALS = (400, 403, 404, 422)


async def dry_run(api: Api, workload: Workload) -> Workload:
    """A pod that came out of the API server, and a role with no pods, stay as they are."""
    parts = []
    for part in workload.parts:
        is_idle = workload.together and part.component.replicas == 0
        with within(part.component.name or "the pod"):
            parts.append(
                part
                if part.role.admitted or is_idle
                else await _finish(api, part, workload.objects)
            )
    return replace(workload, parts=tuple(parts))


async def _finish(api: Api, part: Part, objects: Objects) -> Part:
    template, namespace = part.role.template, part.component.namespace
    stand_ins = _claims_to_come(template)
    pod = _pod(extended(template, volumes=stand_ins), namespace)
    try:
        finished = await api.call("POST", PODS.collection(namespace), pod, params={"dryRun": "All"})
    except ApiError as error:
        if not error.is_status or error.status not in _REFUSALS:
            raise
        if error.status == 403 and not await _may_create_pods(api, namespace):
            raise UnavailableError(
                f"a dry run needs the right to create pods in namespace {namespace}"
            ) from None
        return _refused(part, error, objects)
    spec, names = finished["spec"], {each["name"] for each in stand_ins}
    spec["volumes"] = [each for each in spec.get("volumes", ()) if each["name"] not in names]
    metadata = {key: finished["metadata"].get(key) for key in ("labels", "annotations")}
    admitted = replace(
        part,
        component=structs.replace(part.component, admitted=True),
        role=replace(part.role, admitted=True),
    )
    return admitted.with_template(Field({"metadata": metadata, "spec": spec}, "(dry run)"))


def _pod(template: Field, namespace: str) -> Json:
    spec = template["spec"]
    for key in ("containers", "initContainers"):
        # An operator may fill in an image, and none has a bearing on the count.
        filled = [each.defaulted({"image": "pause"}).value for each in spec[key].elements()]
        spec = spec.having(key, filled)
    metadata = {key: template["metadata"][key].value for key in ("labels", "annotations")}
    metadata |= {"generateName": "schedbus-dry-run-", "namespace": namespace}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec.value}


def _claims_to_come(template: Field) -> list[Json]:
    """The volumes that are mounted and that a controller has yet to add, as a StatefulSet does."""
    spec = template["spec"]
    mounted = {
        mount["name"].text()
        for container in spec["containers"].elements() + spec["initContainers"].elements()
        for mount in container["volumeMounts"].elements() + container["volumeDevices"].elements()
    }
    missing = mounted - {each["name"].text() for each in spec["volumes"].elements()}
    return [
        {"name": name, "persistentVolumeClaim": {"claimName": name}} for name in sorted(missing)
    ]


async def _may_create_pods(api: Api, namespace: str) -> bool:
    """A 403 is the same for a caller without rights as for a pod that admission refuses."""
    wish = {"namespace": namespace, "verb": "create", "resource": "pods"}
    review = await api.create(_REVIEWS, {"metadata": {}, "spec": {"resourceAttributes": wish}})
    return bool(review["status"]["allowed"])


def _refused(part: Part, error: ApiError, objects: Objects) -> Part:
    if cause := _passing_cause(part, error, objects):
        unseen = f"webhooks and optional admission plugins, since the dry run met {cause}"
        return replace(part, ignored=part.ignored | {unseen})
    # The server's own words may quote env, so they stay with the caller.
    known = filter(None, (error.summary, ", ".join(error.fields)))
    reason = ": ".join(known) or f"{error.status} {error.reason}"
    refusal = AdmissionRefusal(
        pods=part.component.name or "the pod", kind="", name="", reason=reason
    )
    component = structs.replace(part.component, refusal=refusal)
    return replace(part, component=component, server_says=error.message)


def _passing_cause(part: Part, error: ApiError, objects: Objects) -> str | None:
    """What keeps the server from returning the pod, and is no verdict on the pod itself.

    A Status has no code for a quota or a missing account, so the server's opening words tell.
    """
    if error.summary.startswith("exceeded quota"):
        return "a full quota"
    namespaces = (each.name for each in objects.of_kind("", "Namespace"))
    if error.status == 404 and part.component.namespace in namespaces:
        return "a namespace that the files have yet to create"
    lacks_account = error.summary.startswith("error looking up service account")
    if lacks_account and objects.of_kind("", "ServiceAccount"):
        return "a service account that the files have yet to create"
    return None
