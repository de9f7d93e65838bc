"""Our admission against the real API server's dry run: the same pod, or a refusal from both."""

import random

import msgspec
import pytest

from schedbus import read_workload
from schedbus.kube import ApiError
from schedbus.model.pod import Pod
from schedbus.model.requests import exact_limits, exact_requests
from schedbus.model.resources import PODS
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.solve.evaluate import admit
from tests.support.clusters import (
    GPU,
    cluster_of,
    limit_range,
    priority_class,
    runtime_class,
    taint,
)
from tests.support.objects import container, create, locate, node, pod
from tests.support.waiting import eventually

CPU, MEMORY = ["100m", "500m", "1", "2"], ["100Mi", "1Gi", "1.5Gi"]
OUTAGES = ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"]
CLASSES = [
    priority_class("dry-never", 7, preemptionPolicy="Never"),
    runtime_class("dry-plain"),
    runtime_class(
        "dry-kata",
        overhead={"podFixed": {"cpu": "250m"}},
        scheduling={"nodeSelector": {"pool": "x"}, "tolerations": [{"key": "kata"}]},
    ),
    priority_class("dry-usual", 3, globalDefault=True),
]


def some(rng, odds, **choices):
    return {key: rng.choice(values) for key, values in choices.items() if rng.random() < odds}


def random_item(rng, kind):
    item = {"type": kind} | some(
        rng,
        0.25,
        min=[{"cpu": "200m"}, {"memory": "200Mi"}],
        max=[{"cpu": "2"}, {"cpu": "3", "memory": "2Gi"}],
        maxLimitRequestRatio=[{"cpu": "4"}, {"memory": "2"}],
    )
    defaults = some(
        rng,
        0.5,
        default=[{"cpu": "1"}, {"cpu": "500m", "memory": "1Gi"}, {GPU: "1"}],
        defaultRequest=[{"cpu": "300m"}, {"memory": "512Mi"}],
    )
    return item | (defaults if kind == "Container" else {})


def random_resources(rng):
    sides = {side: some(rng, 0.35, cpu=CPU, memory=MEMORY) for side in ("requests", "limits")}
    return {side: amounts for side, amounts in sides.items() if amounts}


def random_pod(rng, namespace):
    def built(name, **fields):
        return container(name, **fields) | {"resources": random_resources(rng)}

    options = some(
        rng,
        0.2,
        initContainers=[[built("init")], [built("side", restartPolicy="Always")]],
        resources=[random_resources(rng)],
        runtimeClassName=["dry-kata", "dry-kata", "dry-plain", "dry-missing"],
        priorityClassName=["dry-never", "dry-never", "dry-missing"],
        nodeSelector=[{"pool": "x"}, {"pool": "y"}],
        tolerations=[[{"key": OUTAGES[0], "operator": "Exists", "effect": "NoExecute"}]],
    )
    options |= some(rng, 0.04, overhead=[{"cpu": "250m"}], priority=[3], preemptionPolicy=["Never"])
    return pod("probe", namespace=namespace, containers=[built("main")], **options)


def facts(spec):
    return (
        exact_requests(spec),
        exact_limits(spec),
        spec.node_selector,
        {(each.key, each.effect) for each in spec.tolerations},
        (spec.priority, spec.priority_class_name, spec.preemption_policy),
    )


async def dry_run(api, probe):
    path = PODS.collection(probe["metadata"]["namespace"])
    try:
        made = await api.call("POST", path, probe, params={"dryRun": "All"})
    except ApiError as error:
        assert error.status in (403, 422), error  # noqa: PT017
        return None
    return facts(msgspec.convert(made, Pod).spec)


@pytest.fixture
async def classes(api):
    made = [await create(api, each) for each in CLASSES]
    probe = pod("probe", runtimeClassName="dry-kata")

    async def in_force():
        admitted = await dry_run(api, probe)
        return admitted and admitted[-1][0] == 3

    await eventually(in_force)
    yield made
    for each in CLASSES:
        await api.delete(*locate(each))


@pytest.mark.parametrize("namespaces", [30, pytest.param(400, marks=pytest.mark.long)])
async def test_admission_equals_the_dry_run(api, classes, namespaces):
    rng, admitted = random.Random(13), 0
    tainted = node("n", taints=[taint(key, effect="NoExecute") for key in OUTAGES])
    for number in range(namespaces):
        name, kinds = (
            f"dry-{namespaces}-{number}",
            rng.choice([["Container"], ["Container", "Pod"]]),
        )
        items = [random_item(rng, kind) for kind in kinds]
        try:
            ranges = [await create(api, limit_range(*items, namespace=name))]
        except ApiError as error:
            assert error.status == 422, error  # noqa: PT017
            ranges = []
        cluster = cluster_of([tainted, *classes, *ranges])
        for probe in (random_pod(rng, name) for _ in range(10)):
            plugins = [plugin(CycleState(cluster.state)) for plugin in cluster.profile.admission]
            [ours] = admit(read_workload(probe).components, plugins)
            theirs = await dry_run(api, probe)
            assert (None if ours.refusal else facts(ours.spec)) == theirs, (
                ours.refusal,
                probe,
                ranges,
            )
            admitted += theirs is not None
    assert 2 * namespaces < admitted < 8 * namespaces
