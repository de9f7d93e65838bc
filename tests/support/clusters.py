"""Small clusters from manifests, and the terse forms of the rules that tests give their pods."""

from datetime import UTC, datetime

import msgspec

from schedbus.model.estimates import Component, EstimateQuery
from schedbus.model.pod import Pod, PodSpec
from schedbus.scheduling import registry
from schedbus.scheduling.cycle import KindView
from schedbus.scheduling.rules.numa import fingerprint
from schedbus.scheduling.solve.estimate import Cluster, estimate
from tests.support.objects import nrt, pod, pod_spec, zone

HOST = "kubernetes.io/hostname"
GPU = "example.com/gpu"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
WEB = {"app": "web"}

_SYNCED = KindView(as_of=datetime(2025, 1, 1, tzinfo=UTC))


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
    if isinstance(obj, Pod):
        state.add_pod(obj)
    else:
        state.put(kind_of(manifest), obj.key, obj)


def remove(state, manifest):
    obj = typed(manifest)
    if isinstance(obj, Pod):
        state.remove_pod(obj.key)
    else:
        state.put(kind_of(manifest), obj.key, None)


def cluster_of(manifests, *, informer_mode="shared", profile=registry.DEFAULT):
    state = profile.new_state()
    state.set_informer_mode(informer_mode)
    for manifest in manifests:
        add(state, manifest)
    return Cluster(profile, state, lambda kind: _SYNCED)


def component_of(manifest, replicas=None):
    metadata = manifest["metadata"]
    fields = {"name": metadata["name"], "namespace": metadata["namespace"], "replicas": replicas}
    return msgspec.convert(fields | {"template": manifest}, Component)


def component(name="web", replicas=None, **options):
    """Pods labelled `app: NAME`; takes the keywords of `pod`."""
    return component_of(pod(name, **({"labels": {"app": name}} | options)), replicas)


def ask(manifests, *components, informer_mode="shared", **query):
    cluster = cluster_of(manifests, informer_mode=informer_mode)
    return estimate(EstimateQuery(components=components, **query), cluster)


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
