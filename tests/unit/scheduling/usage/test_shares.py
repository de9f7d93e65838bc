import pytest

from schedbus.model.devices import IMPLICIT
from schedbus.model.usage import GpuSupply, UsageQuery
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.usage.shares import usage
from schedbus_sandbox import devices
from tests.support.clusters import resident
from tests.support.objects import node, pod
from tests.support.queues import GPU, gang, queued_cluster, volcano_queue

CLASS = IMPLICIT + devices.DRIVER


def ask(*objects, **query):
    return usage(UsageQuery(**query), queued_cluster(objects), Budget())


def of(answer, resource):
    return {
        e.name: (e.requested.get(resource, 0), e.waiting.get(resource, 0)) for e in answer.items
    }


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({}, {"default": (4, 2), "ml": (1, 8)}),
        ({"namespace": "ml"}, {"ml": (1, 8)}),
        ({"by": "label:team"}, {"<none>": (4, 10), "vision": (1, 0)}),
        ({"by": "priority"}, {"<none>": (5, 2), "high": (0, 8)}),
        ({"by": "queue"}, {"<none>": (1, 8), "idle": (0, 0), "research": (4, 2)}),
    ],
)
def test_what_is_held_and_what_waits(query, expected):
    objects = [node("a", extended={GPU: "8"}), volcano_queue("idle"), volcano_queue("research")]
    objects += gang("train", "research", {GPU: "2"}, on=["a", "a"], waiting=1)
    objects += [
        resident("nb", "a", namespace="ml", extended={GPU: "1"}, labels={"team": "vision"}),
        resident("done", "a", namespace="ml", extended={GPU: "3"}, phase="Succeeded"),
        pod("big", namespace="ml", extended={GPU: "8"}, priorityClassName="high"),
    ]
    assert of(ask(*objects, **query), GPU) == expected


def test_a_queue_shows_its_limit_and_its_share():
    queues = [volcano_queue("a", capability={GPU: "6"}), volcano_queue("b", weight=3)]
    groups = [each for name in "ab" for each in gang(name, name, {GPU: "8"}, waiting=1)]
    items = ask(node("n", extended={GPU: "8"}), *queues, *groups, by="queue").items
    assert [(each.limit[GPU], each.deserved[GPU]) for each in items] == [(6, 2), (8, 6)]


def test_free_gpus_are_scattered_stranded_or_out_of_reach():
    nodes = [node(name, extended={GPU: "8"}) for name in "abc"]
    nodes.append(node("cordoned", extended={GPU: "8"}, unschedulable=True))
    pods = [
        resident("few", "a", extended={GPU: "3"}),
        resident("hog", "b", cpu="8", extended={GPU: "1"}),
    ]
    fits = {1: 13, 2: 6, 4: 3, 8: 1}
    assert ask(*nodes, *pods).gpus == [
        GpuSupply(resource=GPU, total=32, held=4, free=13, stranded=7, unavailable=8, fits=fits)
    ]


def test_devices_count_once_by_their_claims():
    piece = devices.resource_slice("a", [devices.device(f"gpu-{n}") for n in range(4)])
    template = devices.claim_template("two", devices.claim_spec(devices.demand(2)))
    objects = [node("a"), piece, devices.device_class(extendedResourceName=GPU), template]
    objects += [
        resident("nb", "a", extended={GPU: "1"}),
        pod("next", resourceClaims=devices.uses(template)),
    ]
    answer = ask(*objects, devices.holding("nb", piece, ["gpu-0"], pods=["nb"]))
    assert (of(answer, CLASS), of(answer, GPU)) == ({"default": (1, 2)}, {"default": (0, 0)})
    assert [(each.resource, each.held, each.fits[2]) for each in answer.gpus] == [(CLASS, 1, 1)]
