import pytest

from schedbus.model.qos import qos_class
from schedbus.model.requests import effective_request, spec_request, with_default_requests
from tests.support.clusters import GPU, spec, typed
from tests.support.objects import container, pod

SIDECAR = container("side", cpu="200m", restartPolicy="Always")
SETUP = container("setup", cpu="1")
WHOLE = {"cpu": "2", "memory": "1Ki"}


def holding(**resources):
    return [{"name": "main", "resources": resources}]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        pytest.param({}, {}, id="nothing asked"),
        pytest.param({"cpu": "0"}, {}, id="zero is left out"),
        pytest.param(
            {"containers": [container(cpu="1"), container(cpu="250m", memory="1Ki")]},
            {"cpu": 1250, "memory": 1024},
            id="containers add up",
        ),
        pytest.param(
            {"containers": [container(memory="500m")] * 2},
            {"memory": 1},
            id="summed exactly, then rounded",
        ),
        pytest.param(
            {"cpu": "500m", "memory": "1Ki", "initContainers": [SETUP, SETUP]},
            {"cpu": 1000, "memory": 1024},
            id="the larger phase wins for each resource",
        ),
        pytest.param(
            {"cpu": "500m", "initContainers": [SIDECAR]}, {"cpu": 700}, id="a sidecar keeps running"
        ),
        pytest.param(
            {"cpu": "500m", "initContainers": [SIDECAR, SETUP], "overhead": {"cpu": "50m"}},
            {"cpu": 1250},
            id="an init container runs beside earlier sidecars",
        ),
        pytest.param(
            {"cpu": "500m", "initContainers": [SETUP, SIDECAR], "overhead": {"cpu": "50m"}},
            {"cpu": 1050},
            id="but not beside later ones",
        ),
        pytest.param(
            {
                "cpu": "1",
                "memory": "1Ki",
                "extended": {GPU: "1"},
                "resources": {"requests": {"cpu": "3", GPU: "5"}},
                "overhead": {"cpu": "1"},
            },
            {"cpu": 4000, "memory": 1024, GPU: 1},
            id="pod-level requests replace only what they may name",
        ),
        pytest.param({"containers": holding(limits=WHOLE)}, {}, id="limits do not count"),
    ],
)
def test_request(fields, expected):
    assert spec_request(spec(**fields)) == expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        pytest.param(
            {"containers": holding(requests={"cpu": "1"}, limits=WHOLE)},
            {"cpu": 1000, "memory": 1024},
            id="only missing requests",
        ),
        pytest.param(
            {"containers": holding(requests={"cpu": "0"}, limits={"cpu": "2"})},
            {},
            id="a stated zero stays",
        ),
        pytest.param(
            {"initContainers": holding(limits={GPU: 2})}, {GPU: 2}, id="init containers too"
        ),
        pytest.param(
            {"cpu": "1", "resources": {"limits": WHOLE}},
            {"cpu": 1000, "memory": 1024},
            id="a pod-level limit only where no container asks",
        ),
    ],
)
def test_limits_fill_a_template(fields, expected):
    assert spec_request(with_default_requests(spec(**fields))) == expected


@pytest.mark.parametrize(
    ("wanted", "actual", "allocated", "reason", "expected"),
    [
        pytest.param("3", "1", "1", "Deferred", 3000, id="growing"),
        pytest.param("1", "3", "1", None, 3000, id="shrinking"),
        pytest.param("1", "1", "2", None, 2000, id="allocated and not yet applied"),
        pytest.param("64", "1", "1", "Infeasible", 1000, id="infeasible drops the spec"),
        pytest.param("1", None, "2", "Infeasible", 1000, id="a status without resources"),
    ],
)
@pytest.mark.parametrize("sidecar", [False, True], ids=["container", "sidecar"])
def test_resize(wanted, actual, allocated, reason, expected, sidecar):
    status = {"name": "it", "allocatedResources": {"cpu": allocated}}
    if actual:
        status["resources"] = {"requests": {"cpu": actual}}
    if sidecar:
        built = pod("a", initContainers=[container("it", cpu=wanted, restartPolicy="Always")])
    else:
        built = pod("a", containers=[container("it", cpu=wanted)])
    built["status"] = {
        "initContainerStatuses" if sidecar else "containerStatuses": [status],
        "conditions": [{"type": "PodResizePending", "reason": reason}] if reason else [],
    }
    assert effective_request(typed(built)) == {"cpu": expected}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, "BestEffort"),
        ({"extended": {GPU: "1"}}, "BestEffort"),
        ({"cpu": "1"}, "Burstable"),
        ({"cpu": "1", "guaranteed": True}, "Burstable"),
        ({**WHOLE, "guaranteed": True}, "Guaranteed"),
        ({**WHOLE, "guaranteed": True, "initContainers": [SETUP]}, "Burstable"),
        ({"containers": holding(limits=WHOLE)}, "Guaranteed"),
        ({"resources": {"limits": WHOLE}}, "Guaranteed"),
        ({**WHOLE, "resources": {"limits": WHOLE}}, "Guaranteed"),
        ({"cpu": "1", "resources": {"limits": WHOLE}}, "Burstable"),
    ],
)
def test_qos_class(fields, expected):
    assert qos_class(with_default_requests(spec(**fields))) == expected
