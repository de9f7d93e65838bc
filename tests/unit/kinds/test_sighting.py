"""Whatever the API server stores comes out of the watcher as something that readers can apply."""

import json
import random
from datetime import UTC, datetime

import msgspec
import pytest

from schedbus.kinds import BUILTIN, NODE, NRT, POD, Filters, Kind, custom_kind
from schedbus.kinds.sighting import sight, stand_ins
from schedbus.model.meta import Object
from schedbus.model.nesting import decode_pruned
from schedbus.model.pod import Pod
from schedbus.model.quantity import MOST
from schedbus.model.requests import effective_request
from schedbus.model.resources import Resource
from schedbus.model.salvage import from_live
from schedbus_cache.fold import read_event
from schedbus_watcher.published import PublishedIndex
from tests.support import extremes
from tests.support.objects import container, node, nrt, pod, zone

NOW = datetime(2030, 1, 1, tzinfo=UTC)
THINGS = Resource("example.io/v1", "Thing", "things")
REQUESTS = "$.spec.containers[0].resources.requests[...]"
SMALL_PAYLOAD = 60_000


def see(kind, body):
    return sight(kind, (body if isinstance(body, str) else json.dumps(body)).encode(), Filters())


def first_that_fits(values):
    return next(data for data in map(msgspec.json.encode, values) if len(data) < SMALL_PAYLOAD)


def bound(**fields):
    return pod("p", **{"node": "n", "cpu": "1"} | fields)


def refused_at(time):
    condition = {"type": "PodScheduled", "status": "False", "lastTransitionTime": time}
    return bound() | {"status": {"conditions": [condition]}}


@pytest.mark.parametrize(
    ("memory", "published", "stub"),
    [
        pytest.param("1e18", "1e18", "", id="in range"),
        pytest.param(str(MOST), str(MOST), "", id="at the limit"),
        pytest.param("1e402", str(MOST), f"out of range at {REQUESTS}", id="beyond a double"),
        pytest.param("1e1002", str(MOST), f"out of range at {REQUESTS}", id="a long exponent"),
        pytest.param("9" * 5000, str(MOST), f"out of range at {REQUESTS}", id="many digits"),
        pytest.param("0" * 5000 + "7", "7", "", id="long, but small"),
        pytest.param("1e0003", "1k", "", id="spelled so that release 0.1 can read it"),
    ],
)
def test_an_amount_saturates_and_the_pod_stays_whole(memory, published, stub):
    ports = [{"containerPort": 80, "hostPort": 80}]
    found = see(POD, bound(containers=[container(cpu="1", memory=memory, ports=ports)]))
    (main,) = found.object.spec.containers
    assert (main.resources.requests, found.stub) == ({"cpu": "1", "memory": published}, stub)
    assert (main.ports[0].host_port, found.views) == (80, ("assigned",))


@pytest.mark.parametrize(
    ("time", "year"),
    [("0000-01-01T00:00:00Z", 1000), ("-0001-12-31T01:00:00Z", 1000), ("10000-01-01T22:59Z", 9000)],
)
def test_a_time_saturates(time, year):
    found = see(POD, refused_at(time))
    assert found.object.status.conditions[0].last_transition_time.year == year
    assert found.stub == "out of range at $.status.conditions[0].lastTransitionTime"
    assert found.views == ("assigned", "unschedulable")
    assert from_live(refused_at(time), Pod).status == found.object.status


@pytest.mark.parametrize(
    ("body", "path"),
    [
        (bound(priority="high"), "$.spec.priority"),
        (bound(memory="hunter2"), REQUESTS),
        (bound(tolerations=[7]), "$.spec.tolerations[0]"),
        (bound(labels={"hunter2": 2}), "$.metadata.labels[...]"),
        (refused_at("hunter2"), "$.status.conditions[0].lastTransitionTime"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_an_unreadable_pod_keeps_its_node_and_best_request(body, path):
    found = see(POD, body)
    assert (found.object.spec.node_name, effective_request(found.object)) == ("n", {"cpu": 1000})
    assert (found.stub, found.views[0]) == (f"unreadable at {path}", "assigned")
    assert b"hunter2" not in msgspec.json.encode(found)


def test_a_null_is_as_good_as_absent():
    found = see(POD, bound(initContainers=None, overhead=None))
    assert found == see(POD, bound())


def test_a_custom_resource_may_hold_any_text_for_a_quantity():
    found = see(NRT, nrt("n", [zone(0, {"cpu": "lots", "memory": "-1e1002"})]))
    assert [each.capacity for each in found.object.zones[0].resources] == ["lots", str(-MOST)]


@pytest.mark.parametrize("levels", [990, 9000])
def test_deep_nesting_in_a_field_that_is_not_kept_does_no_harm(levels):
    body = bound(annotations={"volcano.sh/text": '"\\' + "[" * 200})
    deep = json.dumps(body | {"deep": "HERE"}).replace('"HERE"', extremes.nested(levels))
    assert see(POD, deep) == see(POD, body)


def test_json_that_is_deep_and_cut_short_is_still_refused():
    with pytest.raises(msgspec.DecodeError):
        decode_pruned(msgspec.json.decode, b"[" * 5000)


@pytest.mark.parametrize(("levels", "stub"), [(10, False), (900, True), (9000, True)])
def test_deep_nesting_in_a_kept_field_makes_a_stub(levels, stub):
    body = f'{{"metadata": {{"name": "t"}}, "spec": {extremes.nested(levels)}}}'
    found = see(custom_kind("thing", THINGS, keep=["spec"]), body)
    assert (found.object.key, found.stub) == ("t", "unreadable at $.spec" if stub else "")


@pytest.mark.parametrize("hook", ["trim", "views"])
def test_a_users_code_that_fails_makes_a_stub(hook):
    def fail(*_):
        raise RuntimeError

    kind = Kind("thing", THINGS, Object, **{hook: fail}, essentials=fail)
    found = see(kind, {"metadata": {"name": "t", "creationTimestamp": "0000-01-01T00:00:00Z"}})
    assert (found.object.key, found.stub) == ("t", "unreadable")


@pytest.mark.parametrize("kind", BUILTIN.values(), ids=list(BUILTIN))
def test_every_kind_survives_fields_of_the_wrong_type(kind):
    for field in msgspec.structs.fields(kind.struct)[1:]:
        for value in (7, "text", [[]], {"a": []}):
            found = see(kind, {"metadata": {"name": "x"}, field.encode_name: value})
            assert kind.decode(msgspec.json.encode(found.object)).metadata.name == "x"


@pytest.mark.parametrize(
    "fields",
    [
        pytest.param({"labels": extremes.many_labels()}, id="labels"),
        pytest.param({"extended": extremes.many_resources(4000)}, id="resources"),
        pytest.param({"owner": extremes.owner("u" * 10**6)}, id="an owner's UID"),
        pytest.param({"schedulerName": "s" * 10**6}, id="a scheduler's name"),
    ],
)
def test_a_large_pod_still_takes_its_room(fields):
    pods = PublishedIndex("c", POD, Filters())
    event = pods.saw(see(POD, bound(memory="1e1002", **fields)), NOW)
    record = read_event("pod", first_that_fits(pods.shrink(event, 10**6))).record
    assert (record.node, record.request["cpu"], record.request["memory"]) == ("n", 1000, MOST)


def test_a_large_node_keeps_what_it_offers():
    body = node("n", cpu="4", labels=extremes.many_labels(), extended=extremes.many_resources(4000))
    stub = NODE.decode(first_that_fits(stand_ins(NODE, see(NODE, body).object)))
    assert stub.status.allocatable["cpu"] == "4"


def test_the_cache_can_apply_every_extreme_pod():
    rng, pods = random.Random(1), PublishedIndex("c", POD, Filters())
    for index in range(60):
        body = extremes.extreme_pod(rng, f"p{index}", ["n"])
        if event := pods.saw(see(POD, body), NOW):
            record = read_event("pod", msgspec.json.encode(event)).record
            assert record.node == body["spec"].get("nodeName", "")
            assert all(0 < amount <= MOST for amount in (record.request or {}).values())
