"""What is wrong in a template is named by its field, and what is not modelled is listed."""

import re

import pytest

from schedbus.model.errors import InputError
from schedbus.model.pod import Toleration
from schedbus.workloads import read_requests, tolerating
from tests.unit.workloads.samples import DEPLOYMENT, pod, read

POD = "spec.template.spec"
RESOURCES = f"{POD}.containers[0].resources"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1Gi", "1GB", f"{RESOURCES}.requests.memory: '1GB' is not a quantity"),
        ("1Gi", "1K", f"{RESOURCES}.requests.memory: '1K' is not a quantity"),
        ("1Gi", "yes", f"{RESOURCES}.requests.memory: 'True' is not a quantity"),
        ("1Gi", "[1Gi]", f"{RESOURCES}.requests.memory: must be a quantity"),
        ("1Gi", "-1Gi", f"{RESOURCES}.requests.memory: must not be negative"),
        ('"1"', "0.5", f"{RESOURCES}.limits.nvidia.com/gpu: must be a whole number"),
        ("nvidia.com/gpu", "gpu", f"{RESOURCES}.limits.gpu: is not a resource"),
        ("requests:", "request:", f"{RESOURCES}.request: unknown key: did you mean `requests`?"),
        ("requests:", "wants:", f"{RESOURCES}.wants: unknown key: expected requests or limits"),
        ("  requests:", "requests:", f"{POD}.containers[0].requests: belongs under a container's"),
        ("resources:", "resource:", f"{POD}.containers[0].resource: unknown key: did you mean"),
        ("nodeSelector", "nodeselector", f"{POD}.nodeselector: unknown key: did you mean"),
        ("image: web:1", "tolerations: []", f"{POD}.containers[0].tolerations: belongs in the pod"),
        ("replicas: 16", "nodeSelector: {a: b}", "spec.nodeSelector: belongs in the pod's spec"),
        ("general", "true", f"{POD}.nodeSelector.pool: must be text: put it in quotes"),
        ("pool: general", "- pool", f"{POD}.nodeSelector: must be a mapping, not a list"),
        ("16", "'16'", "spec.replicas: must be a whole number, not text"),
        ("16", "-1", "spec.replicas: must be between 0 and"),
        ("containers:", "initContainers:", f"{POD}.containers: a pod needs at least one"),
        (
            "nodeSelector:\n        pool: general",
            "tolerations: [{operator: exists}]",
            f"{POD}.tolerations[0].operator: must be one of Equal, Exists",
        ),
    ],
)
def test_an_error_names_the_file_the_workload_and_the_field(old, new, message):
    text = DEPLOYMENT.replace(old, new)
    if old == "  requests:":
        text = text[: text.index("            limits:")]
    with pytest.raises(InputError, match="^" + re.escape(f"manifest: deployment/web: {message}")):
        read(text)


@pytest.mark.parametrize(
    ("spec", "ignored"),
    [
        ({"volumes": [{"name": "a", "emptyDir": {}}, {"name": "b", "secret": {"x": 1}}]}, ()),
        ({"volumes": [{"name": "a", "persistentVolumeClaim": {"claimName": "a"}}]}, ()),
        ({"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]}, ()),
        ({"schedulingGates": [{"name": "queue"}]}, ("scheduling gates",)),
        ({"runtimeClassName": "kata"}, ()),
        ({"workloadRef": {"name": "gang"}}, ("unknown field spec.workloadRef",)),
        ({"affinity": {"podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": 0}}}, ()),
    ],
)
def test_what_may_apply_and_is_not_modelled_is_named(spec, ignored):
    assert read(pod(**spec)).ignored == ignored


def test_an_empty_quantity_is_zero_as_it_is_for_the_api_server():
    [container] = read(DEPLOYMENT.replace("1Gi", "")).components[0].template.spec.containers
    assert container.resources.requests["memory"] == "0"


def test_requests_come_from_flags():
    [component] = read_requests(["cpu=2, nvidia.com/gpu=8", "memory=1Gi"], "ml").components
    [container] = component.template.spec.containers
    assert container.resources.requests == {"cpu": "2", "nvidia.com/gpu": "8", "memory": "1Gi"}
    assert component.namespace == "ml"


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("cpu", "'cpu' is not like cpu=2"),
        ("cpu=", "cpu: '' is not a quantity"),
        ("cpu=1,cpu=2", "cpu is given twice"),
        ("gpu=1", "gpu: is not a resource"),
        ("memory=4GB", "memory: '4GB' is not a quantity"),
        (",", "at least one resource"),
    ],
)
def test_a_bad_request_flag_is_named(flag, message):
    with pytest.raises(InputError, match=f"^--request.*{message}"):
        read_requests([flag])


def test_tolerations_are_written_as_taints_and_add_to_the_pods_own():
    workload = tolerating(read(pod(tolerations=[{"key": "own"}])), ["a,b=c", "d=:NoExecute", "*"])
    assert workload.components[0].template.spec.tolerations == (
        Toleration("own"),
        Toleration("a", "Exists"),
        Toleration("b", "Equal", "c"),
        Toleration("d", "Equal", "", "NoExecute"),
        Toleration("", "Exists"),
    )
    with pytest.raises(InputError, match="--tolerate: 'a:Never' is not like"):
        tolerating(workload, ["a:Never"])
