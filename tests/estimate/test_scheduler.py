"""Exact answers, through the whole pipeline, against what the real kube-scheduler binds."""

import asyncio
import itertools

import pytest

from schedbus.kinds import NODE, POD
from schedbus.model.estimates import EstimateQuery
from schedbus_sandbox.control_plane import ControlPlane
from tests.estimate.generator import generate
from tests.estimate.probing import build, probing
from tests.support.clusters import HOST, component_of
from tests.support.objects import create, node, pod
from tests.support.servers import crds_under_test

AT_ONCE = 100
EVERY_RULE = (
    "cpu",
    "memory",
    "pods",
    "example.com/gpu",
    "ephemeral-storage",
    "cordoned",
    "untolerated taint",
    "nodeSelector does not match",
    "node affinity does not match",
    "host port in use",
    "pod affinity does not match",
    "pod anti-affinity",
    "anti-affinity of other pods",
    "topology spread",
    "no label",
)


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    """One of its own: starting it is quicker than deleting the thousands of objects left on it."""
    with ControlPlane(tmp_path_factory.mktemp("plane"), crds=crds_under_test()) as plane:
        yield plane


async def catch_up(api, pipeline, name):
    """Watches keep their order, so whoever has seen this node and pod has seen all before them."""
    await create(api, node(name))
    await create(api, pod(name, nodeSelector={HOST: name}))
    await pipeline.cached(NODE, name)
    await pipeline.cached(POD, f"default/{name}", lambda found: found and found.spec.node_name)


async def compare(api, pipeline, seeds):
    """Returns the exact answers, once the scheduler has agreed with each."""
    cases = [generate(seed) for seed in seeds]
    await asyncio.gather(*(build(api, case) for case in cases))
    await catch_up(api, pipeline, f"last-{seeds[0]}")
    exact = []
    for case in cases:
        answer = await pipeline.client.estimate(EstimateQuery(components=(component_of(case.pod),)))
        if answer.exact:
            exact.append((case, answer))
    async with probing(api) as prober:
        placements = await asyncio.gather(*(prober.fill(case.pod) for case, _ in exact))
    for (case, answer), bound in zip(exact, placements, strict=True):
        assert answer.replicas == sum(bound.values()), (case.seed, answer, bound)
        spec = case.pod["spec"]
        if spec["affinity"].keys() <= {"nodeAffinity"} and "topologySpreadConstraints" not in spec:
            assert answer.nodes == bound, case.seed
    return [answer for _, answer in exact]


@pytest.mark.parametrize(
    "at_least", [80, pytest.param(1000, marks=[pytest.mark.long, pytest.mark.timeout(1800)])]
)
async def test_exact_answers_equal_what_the_scheduler_binds(api, pipeline, scheduler, at_least):
    await pipeline.start()
    answers = []
    for first in itertools.count(0, AT_ONCE):
        answers += await compare(api, pipeline, range(first, first + AT_ONCE))
        if len(answers) >= at_least:
            break
    reasons = {reason for each in answers for reason in (*each.limited_by, *each.excluded)}
    untried = [rule for rule in EVERY_RULE if not any(each.startswith(rule) for each in reasons)]
    assert not untried
    assert sum(each.replicas > 0 for each in answers) > len(answers) / 2
