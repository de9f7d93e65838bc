import msgspec
import pytest

from schedbus.model.pod import PodSpec
from schedbus.model.validation import futile_comparisons, pod_spec_faults

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
TERMS = f"affinity.nodeAffinity.{REQUIRED}.nodeSelectorTerms"
APART = f"affinity.podAntiAffinity.{REQUIRED}[0]"
SPREAD = "topologySpreadConstraints[0]"


def faults(spec, **options):
    return list(pod_spec_faults(msgspec.convert(spec, PodSpec), **options))


def asking(**requests):
    return {"containers": [{"resources": {"requests": requests}}]}


def on_nodes(*terms):
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}}


def matching(operator, *values):
    return {"matchExpressions": [{"key": "k", "operator": operator, "values": values}]}


def apart(**term):
    return {"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}


def spread(**fields):
    return {"topologySpreadConstraints": [{"topologyKey": "zone", "maxSkew": 1} | fields]}


@pytest.mark.parametrize(
    ("spec", "start"),
    [
        (asking(cpu="lots"), "containers[0].resources.requests.cpu: 'lots' is not a quantity"),
        (asking(gpu=1), "containers[0].resources.requests.gpu: is not a resource"),
        ({"resources": {"limits": {"a/b": "500m"}}}, "resources.limits.a/b: must be a whole"),
        ({"overhead": {"cpu": -1}}, "overhead.cpu: must not be negative"),
        ({"nodeSelector": {"disk": "a, b"}}, "nodeSelector.disk: must be a label value"),
        (on_nodes(), f"{TERMS}: must not be empty"),
        (on_nodes(matching("In")), f"{TERMS}[0].matchExpressions[0].values: In takes"),
        (on_nodes(matching("Gt", "1", "2")), f"{TERMS}[0].matchExpressions[0].values: Gt takes"),
        ({"tolerations": [{"effect": "Never"}]}, "tolerations[0].effect: must be one of"),
        ({"initContainers": [{"ports": [{"protocol": "tcp"}]}]}, "initContainers[0].ports[0]."),
        (apart(), f"{APART}: needs a topologyKey"),
        (apart(topologyKey="k", labelSelector=matching("Gt", "1")), f"{APART}.labelSelector."),
        (spread(maxSkew=0), f"{SPREAD}: needs a topologyKey and a maxSkew above 0"),
        (spread(whenUnsatisfiable="Never"), f"{SPREAD}.whenUnsatisfiable: must be one of"),
        (spread(nodeTaintsPolicy="honor"), f"{SPREAD}.nodeTaintsPolicy: must be one of"),
    ],
)
def test_a_fault_starts_with_its_field(spec, start):
    [fault] = faults(spec)
    assert fault.startswith(start)


def test_a_partial_spec_may_name_any_resource_but_needs_sound_amounts():
    assert faults(asking(storage="1Gi", **{"a/b": "500m"}), partial=True) == []
    assert faults(asking(cpu=-1), partial=True) == faults(asking(cpu=-1)) != []


def test_a_comparison_with_a_word_is_legal_but_futile():
    spec = on_nodes(matching("Gt", "four"))
    assert faults(spec) == []
    assert len(list(futile_comparisons(msgspec.convert(spec, PodSpec)))) == 1
