"""KServe's InferenceService: a serving runtime's pod, with the service's own fields over it."""

from collections.abc import Iterator, Sequence

from schedbus.model.errors import InputError
from schedbus.model.resources import Resource
from schedbus.workloads.edits import (
    container,
    extended,
    labelled,
    main_container,
    overlaid,
    with_container,
)
from schedbus.workloads.fields import Field
from schedbus.workloads.objects import Manifest, Objects, Reference
from schedbus.workloads.roles import Readers, Role

_API = "serving.kserve.io/v1alpha1"
_RUNTIMES = (
    Resource(_API, "ServingRuntime", "servingruntimes"),
    Resource(_API, "ClusterServingRuntime", "clusterservingruntimes", namespaced=False),
)
_MAIN = "kserve-container"
_MODE = "serving.kserve.io/deploymentMode"
# The older way to name a model's format, and the protocol that each then speaks.
_FORMATS = dict.fromkeys(
    ("lightgbm", "paddle", "pmml", "pytorch", "sklearn", "tensorflow", "xgboost"), "v1"
) | dict.fromkeys(("huggingface", "onnx", "triton"), "v2")
_RUNTIME_FIELDS = (
    "affinity",
    "containers",
    "nodeSelector",
    "schedulerName",
    "tolerations",
    "volumes",
)
_POD_FIELDS = (
    *_RUNTIME_FIELDS,
    *("hostNetwork", "initContainers", "nodeName", "overhead", "priorityClassName"),
    *("resourceClaims", "runtimeClassName", "schedulingGates", "topologySpreadConstraints"),
)

# These sizes are in the ConfigMap `inferenceservice-config`, as KServe ships it.
_CONFIGURED = "KServe's own configuration, taken to be as shipped"
_DEFAULT_SIZE = {"cpu": "1", "memory": "2Gi"}
_HELPER_SIZE = ({"cpu": "100m", "memory": "100Mi"}, {"cpu": "1", "memory": "1Gi"})
_DOWNLOADER = container("storage-initializer", "kserve/storage-initializer", *_HELPER_SIZE)
_AGENT = container("agent", "kserve/agent", *_HELPER_SIZE)
_MODELCAR = container("modelcar", "model", {"cpu": "10m", "memory": "15Mi"})


def _service(manifest: Manifest, objects: Objects) -> Iterator[Role]:
    body = manifest.body
    mode = (body["status"]["deploymentMode"] or body["metadata"]["annotations"][_MODE]).text()
    if mode == "ModelMesh":
        raise InputError("ModelMesh serves it from shared pods, so it has none of its own")
    for name in ("predictor", "transformer", "explainer"):
        if not (part := body["spec"][name]):
            continue
        ignored = [] if mode in ("Standard", "RawDeployment") else ["Knative's queue-proxy"]
        model = _model(part)
        if model.value is None:
            pod = _custom_pod(part, ignored)
        else:
            pod = _served_pod(part, model, _runtime(manifest, objects, part, model), ignored)
        if part["workerSpec"].value is not None:
            ignored.append("the workers of a predictor that spans nodes")
        if part["logger"].value is not None or part["batcher"].value is not None:
            pod = extended(pod, containers=[_AGENT])
            ignored.append(_CONFIGURED)
        fixed = {"component": name, "serving.kserve.io/inferenceservice": manifest.name}
        labels = body["metadata"]["labels"].texts() | part["labels"].texts() | fixed
        pod = _with_storage(labelled(pod, labels), (model or part["art"])["storageUri"].text())
        # One that scales to zero still needs a pod to answer.
        yield Role(pod, part["minReplicas"].count() or 1, name, ignored=tuple(ignored))


def _model(part: Field) -> Field:
    for name, protocol in _FORMATS.items():
        if part[name].value is not None:
            return part[name].defaulted(
                {"modelFormat": {"name": name}, "protocolVersion": protocol}
            )
    return part["model"]


def _spec_of(holder: Field, keys: Sequence[str]) -> Field:
    return Field({key: holder[key].value for key in keys if holder[key]}, holder.path)


def _custom_pod(part: Field, ignored: list[str]) -> Field:
    pod = Field({"spec": _spec_of(part, _POD_FIELDS).value}, f"({part.path})")
    if part["art"].value is not None:
        explainer = {"name": _MAIN, "resources": part["art"]["resources"].value}
        pod = extended(pod, containers=[explainer])
    main = main_container(pod)
    if not _DEFAULT_SIZE.keys() <= dict(main["resources"]["requests"].entries()).keys():
        ignored.append(_CONFIGURED)
    defaults = {"name": _MAIN, "resources": {"requests": _DEFAULT_SIZE, "limits": _DEFAULT_SIZE}}
    return with_container(pod, "", main.defaulted(defaults))


def _served_pod(part: Field, model: Field, runtime: Manifest | None, ignored: list[str]) -> Field:
    if runtime is None:
        ignored.append("the serving runtime, which was not found")
    base = Field(runtime.body.value, runtime.title)["spec"] if runtime else Field(None)
    main = {"name": _MAIN} | _spec_of(model, ("image", "ports", "resources")).value
    spec = overlaid(_spec_of(base, _RUNTIME_FIELDS), Field({"containers": [main]}, model.path))
    spec = overlaid(spec, _spec_of(part, _POD_FIELDS))
    pod = Field({"spec": spec.value}, f"({part.path})")
    return labelled(pod, base["labels"].texts())


def _runtime(manifest: Manifest, objects: Objects, part: Field, model: Field) -> Manifest | None:
    if name := model["runtime"]:
        named = objects.find(*(Reference.to(each, name, manifest.namespace) for each in _RUNTIMES))
        return named[0] if named else None
    every = [Reference(each, manifest.namespace * each.namespaced, "") for each in _RUNTIMES]
    spans_nodes = part["workerSpec"].value is not None
    for look in (objects.in_files, objects.in_cluster):
        ranks = {each: _priority(each, model, spans_nodes) for each in look(*every)}
        # One of the namespace comes before any of the cluster.
        usable = {e: (e.kind == "ServingRuntime", n) for e, n in ranks.items() if n is not None}
        if usable:
            return max(usable, key=usable.__getitem__)
    return None


def _priority(runtime: Manifest, model: Field, spans_nodes: bool) -> int | None:
    """None if the runtime would not be chosen for this model."""
    spec, wanted = Field(runtime.body.value, runtime.title)["spec"], model["modelFormat"]
    name, version = wanted["name"].text(), wanted["version"].text()
    protocol = model["protocolVersion"].text() or (
        "v2" if name.lower() in ("triton", "vllm") else "v1"
    )
    protocols = [each.text() for each in spec["protocolVersions"].elements()] or [protocol]
    if spec["disabled"].flag() or spec["multiModel"].flag() or protocol not in protocols:
        return None
    if (spec["workerSpec"].value is not None) != spans_nodes:
        return None
    for each in spec["supportedModelFormats"].elements():
        matches = each["name"].text() == name and version in ("", each["version"].text())
        if matches and each["autoSelect"].flag():
            return each["priority"].integer()
    return None


def _with_storage(pod: Field, uri: str) -> Field:
    scheme, _, rest = uri.partition("://")
    if scheme == "pvc":
        claim = {"claimName": rest.partition("/")[0]}
        return extended(
            pod, volumes=[{"name": "kserve-pvc-source", "persistentVolumeClaim": claim}]
        )
    if scheme == "oci":
        return extended(pod, containers=[_MODELCAR])
    return extended(pod, initContainers=[_DOWNLOADER] if uri else [])


READERS: Readers = {("serving.kserve.io", "InferenceService"): _service}
