"""Small clusters from manifests, and the terse forms of the rules that tests give their pods."""

from datetime import UTC, datetime

import msgspec

from schedbus.kinds.pods import is_nominated
from schedbus.model.estimates import Component, EstimateQuery
from schedbus.model.pod import Pod, PodSpec
from schedbus.scheduling import registry
from schedbus.scheduling.cycle import KindView
from schedbus.scheduling.rules.numa import fingerprint
from schedbus.scheduling.solve.estimate import Cluster, estimate
from tests.support.objects import manifest, nrt, pod, pod_spec, zone

HOST = "kubernetes.io/hostname"
GPU = "example.com/gpu"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
WEB = {"app": "web"}

_SYNCED = KindView(as_of=datetime(2025, 1, 1, tzinfo=UTC))
_UNWATCHED = KindView(watched=False)


def kind_of(manifest):
    return next(kind for kind in registry.DEFAULT.kinds if kind.resource.kind == manifest["kind"])


def typed(manifest):
    return msgspec.convert(manifest, kind_of(manifest).struct)


def spec(**fields):
    return msgspec.convert(pod_spec(**fields), PodSpec)


def resident(name, node, *, phase="Running", created=None, deleted=False, **options):
    """A bound pod. `created` is a second of one fixed minute."""
    built = pod(name, node=node, **options) | {"status": {"phase": phase}}
    if created is not None:
        built["metadata"]["creationTimestamp"] = f"2025-01-01T00:00:{created:02}Z"
    if deleted:
        built["metadata"]["deletionTimestamp"] = "2025-01-01T01:00:00Z"
    return built


def aligned(name, *free_cpus, scope="pod", saw=(), **options):
    """A `single-numa-node` NRT with zones of 8 cpus, whose agent saw these `default` pods."""
    zones = [
        zone(index, {"cpu": "8", "memory": "64Gi"}, {"cpu": str(free)})
        for index, free in enumerate(free_cpus)
    ]
    reported = fingerprint.compute(("default", each) for each in saw)
    defaults = {"zones": zones, "fingerprint": reported, "policy": "single-numa-node"}
    return nrt(name, scope=scope, **(defaults | options))


def add(state, manifest):
    obj = typed(manifest)
    if isinstance(obj, Pod) and is_nominated(obj):
        state.set_nominated([*state.nominated, obj])
    elif isinstance(obj, Pod):
        state.add_pod(obj)
    else:
        state.put(kind_of(manifest), obj.key, obj)


def remove(state, manifest):
    obj = typed(manifest)
    if isinstance(obj, Pod):
        state.remove_pod(obj.key)
    else:
        state.put(kind_of(manifest), obj.key, None)


def cluster_of(manifests, *, informer_mode="shared", profile=registry.DEFAULT, unwatched=()):
    state = profile.new_state()
    state.set_informer_mode(informer_mode)
    for each in manifests:
        add(state, each)
    return Cluster(profile, state, lambda kind: _UNWATCHED if kind.name in unwatched else _SYNCED)


def component_of(manifest, replicas=None):
    metadata = manifest["metadata"]
    fields = {"name": metadata["name"], "namespace": metadata["namespace"], "replicas": replicas}
    return msgspec.convert(fields | {"template": manifest}, Component)


def component(name="web", replicas=None, **options):
    """Pods labelled `app: NAME`; takes the keywords of `pod`."""
    return component_of(pod(name, **({"labels": {"app": name}} | options)), replicas)


def ask(manifests, *components, informer_mode="shared", unwatched=(), **query):
    cluster = cluster_of(manifests, informer_mode=informer_mode, unwatched=unwatched)
    return estimate(EstimateQuery(components=components, **query), cluster)


def priority_class(name, value, **fields):
    return manifest("scheduling.k8s.io/v1", "PriorityClass", name, value=value, **fields)


def runtime_class(name, **fields):
    return manifest("node.k8s.io/v1", "RuntimeClass", name, handler="runc", **fields)


def limit_range(*items, name="limits", namespace="default"):
    limits = [{"type": "Container"} | item for item in items]
    return manifest("v1", "LimitRange", name, namespace=namespace, spec={"limits": limits})


def disruption_budget(name, allowed, app, namespace="default"):
    spec = {"selector": {"matchLabels": {"app": app}}, "minAvailable": 1}
    status = {"disruptionsAllowed": allowed}
    return manifest(
        "policy/v1", "PodDisruptionBudget", name, namespace=namespace, spec=spec, status=status
    )


def requirement(key, operator, *values):
    return {"key": key, "operator": operator, "values": list(values)}


def taint(key, value="", effect="NoSchedule"):
    return {"key": key, "value": value, "effect": effect}


def term(key, app="web", **fields):
    return {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}, **fields}


def spread(key, skew=1, app="web", **fields):
    return term(key, app) | {"maxSkew": skew, "whenUnsatisfiable": "DoNotSchedule", **fields}


def near(*terms):
    return {"podAffinity": {REQUIRED: list(terms)}}


def apart(*terms):
    return {"podAntiAffinity": {REQUIRED: list(terms)}}


def on_nodes(*terms):
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}


def listening(port, name="main", **fields):
    return {
        "name": name,
        "image": "pause",
        "ports": [{"containerPort": port, "hostPort": port, **fields}],
    }
