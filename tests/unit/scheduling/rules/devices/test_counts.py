import pytest

from schedbus_sandbox.devices import (
    claim_spec,
    counters,
    demand,
    device,
    device_class,
    holding,
    resource_claim,
    resource_slice,
    selectors,
)
from tests.support.clusters import GPU, taint
from tests.support.objects import manifest, node, pod
from tests.unit.scheduling.rules.devices.asking import EAST, ROOT, ask, ask_for, gpus, template

INDEX = "device.attributes['gpu.example.com'].index"
SAME_ROOT = [{"matchAttribute": ROOT}]
A = gpus("a")
ONE_ON_EACH_ROOT = [A, holding("other", A, ["gpu-0", "gpu-4"])]
ILL = resource_slice("a", [device("ill", taints=[taint("xid")]), device("well")])
PARTS = {"whole": 40, "half-0": 20, "half-1": 20} | {f"quarter-{n}": 10 for n in range(4)}
PARTITIONED = resource_slice(
    "a",
    [
        device(
            name,
            {"index": size},
            consumesCounters=[counters({"memory": f"{size}Gi"}, counterSet="gpu")],
        )
        for name, size in PARTS.items()
    ],
    sharedCounters=[counters({"memory": "40Gi"}, name="gpu")],
)
QUARTER_IN_USE = [PARTITIONED, holding("other", PARTITIONED, ["quarter-0"])]


def shareable(**policy):
    memory = {"value": "80Gi", "requestPolicy": policy or None}
    return resource_slice(
        "a", [device("gpu", {}, {"memory": memory}, allowMultipleAllocations=True)]
    )


def share(amount):
    return demand(capacity={"requests": {"memory": amount}})


def taint_rule(selector):
    spec = {"taint": taint("repair"), "deviceSelector": selector}
    return manifest("resource.k8s.io/v1", "DeviceTaintRule", "repair", spec=spec)


STEPS = {"default": "40Gi", "validRange": {"min": "10Gi", "step": "10Gi", "max": "40Gi"}}
CASES = {
    "whole claims on each node": ([A, gpus("b", 5)], [demand(2)], 6),
    "devices in use": (ONE_ON_EACH_ROOT, [demand(2)], 3),
    "admin access holds nothing": (
        [A, holding("x", A, ["gpu-0"], adminAccess=True)],
        [demand(8)],
        1,
    ),
    "a selector": ([A], [demand(1, f"{INDEX} >= 5")], 3),
    "all of a node's": ([A, gpus("b", 2)], [demand(None)], 2),
    "all, with one in use": (ONE_ON_EACH_ROOT, [demand(None)], 0),
    "two requests compete": ([A], [demand(1), demand(2)], 2),
    "the search backtracks": ([gpus("a", 2)], [demand(1), demand(1, f"{INDEX} == 0")], 1),
    "alternatives in turn": ([A], [[demand(3), demand(1)]], 4),
    "only the newest generation": ([A, gpus("a", 2, generation=2)], [demand()], 2),
    "a pool that all nodes see": ([gpus("net", 5, allNodes=True)], [demand(2)], 2),
    "a pool of one zone": ([gpus("net", 5, nodeSelector=EAST)], [demand()], 5),
    "a taint": ([ILL], [demand()], 1),
    "a toleration": ([ILL], [demand(tolerations=[{"operator": "Exists"}])], 2),
    "a rule for one device": ([A, taint_rule({"device": "gpu-1"})], [demand()], 7),
    "a rule with CEL": ([A, taint_rule({"selectors": selectors(f"{INDEX} < 3")})], [demand()], 5),
    "a rule for no device": ([A, taint_rule(None)], [demand()], 8),
    "no whole beside a quarter": (QUARTER_IN_USE, [demand(1, f"{INDEX} == 40")], 0),
    "one half beside a quarter": (QUARTER_IN_USE, [demand(1, f"{INDEX} == 20")], 1),
    "three more quarters": (QUARTER_IN_USE, [demand(1, f"{INDEX} == 10")], 3),
    "shares as they are asked": ([shareable()], [share("15Gi")], 5),
    "no amount takes all": ([shareable()], [demand()], 1),
    "shares round up to a step": ([shareable(**STEPS)], [share("15Gi")], 4),
    "no amount takes the default": ([shareable(**STEPS)], [demand()], 2),
    "a share above the maximum": ([shareable(**STEPS)], [share("41Gi")], 0),
    "the next valid value": ([shareable(validValues=["8Gi", "32Gi"])], [share("9Gi")], 2),
    "a capacity that it lacks": ([A], [share("1")], 0),
}


@pytest.mark.parametrize(("objects", "requests", "expected"), CASES.values(), ids=CASES)
def test_claims_from_a_template(objects, requests, expected):
    answer = ask_for(objects, template(*requests))
    assert (answer.replicas, answer.inexact, answer.ignored) == (expected, [], [])


@pytest.mark.parametrize(
    ("constraint", "count", "expected"),
    [
        ({"matchAttribute": ROOT}, 2, 2),
        ({"matchAttribute": "example.com/absent"}, 1, 0),
        ({"distinctAttribute": ROOT}, 2, 3),
        ({"distinctAttribute": ROOT}, 3, 0),
    ],
)
def test_constraints(constraint, count, expected):
    claim = template(demand(count), constraints=[constraint])
    assert ask_for(ONE_ON_EACH_ROOT, claim).replicas == expected


@pytest.mark.parametrize(
    ("claim", "code", "message"),
    [
        (template(demand(7)), "insufficient-devices", "(needs 7, 8 match, 6 free)"),
        (template(demand(4), constraints=SAME_ROOT), "device-constraint", f"{ROOT} cannot be met"),
        (template(demand(of="absent")), "class-missing", "DeviceClass absent does not exist"),
        (template(demand(1, f"{INDEX} > 8")), "no-matching-device", "gpus/r0: no gpu.example.com"),
    ],
)
def test_a_refusal_says_what_is_short(claim, code, message):
    answer = ask_for(ONE_ON_EACH_ROOT, claim)
    assert answer.replicas == 0
    assert any(each.code == code and message in each.message for each in answer.reasons)


def test_one_device_too_many_of_a_large_pool_is_settled_at_once():
    answer = ask_for([gpus("a", 31)], template(demand(16), demand(16)))
    assert (answer.replicas, answer.exact) == (0, True)


def test_an_allocated_claim_confines_its_pods_and_takes_256():
    answer = ask_for([A], holding("shared", A, ["gpu-0"], pods=["x", "y"]))
    assert (answer.nodes, answer.exact) == ({"a": 254}, True)


@pytest.mark.parametrize(
    ("pools", "nodes", "exact"),
    [
        ([A], 1, True),
        ([A, gpus("b")], 1, True),
        ([gpus("net", nodeSelector=EAST)], 2, True),
        ([A, node("d", cpu="8"), gpus("d")], 1, False),
    ],
)
def test_the_first_pod_of_a_shared_claim_chooses_for_all(pools, nodes, exact):
    answer = ask_for(pools, resource_claim("shared", claim_spec(demand(8))), cpu="4")
    assert (answer.replicas, len(answer.nodes), answer.exact) == (4 * nodes, nodes, exact)


def test_an_extended_resource_is_a_claim_where_the_node_does_not_list_it():
    objects = [device_class(extendedResourceName=GPU), *ONE_ON_EACH_ROOT]
    objects += [node("listed", extended={GPU: "2"}), gpus("listed")]
    answer = ask(objects, pod("web", extended={GPU: "2"}))
    assert (answer.nodes, answer.exact) == ({"a": 3, "listed": 1}, True)


@pytest.mark.parametrize(
    ("objects", "requests", "doubt"),
    [
        ([gpus("a", part=(1, 2))], [demand()], "has 1 of its 2 slices"),
        ([A], [demand(1, "device.attributes['gpu.example.com'].absent == 1")], "may give up"),
        ([A, gpus("a", 2, driver="b.example.com")], [[demand(3), demand(of="any")]], "the order"),
    ],
)
def test_what_the_scheduler_may_do_otherwise_is_a_doubt(objects, requests, doubt):
    answer = ask_for([*objects, device_class("any", "true")], template(*requests))
    assert any(doubt in each for each in answer.inexact)
