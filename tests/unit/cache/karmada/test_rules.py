"""The pure parts: reading Karmada's requests, and counting unschedulable pods."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from grpc_tools import protoc

from schedbus.model.meta import Condition
from schedbus.model.pod import Pod, PodStatus
from schedbus_cache.karmada import estimator_pb2 as pb
from schedbus_cache.karmada.queries import replicas_query
from schedbus_cache.karmada.unschedulable import count_unschedulable, current_replicaset
from tests.karmada.wire import NEW, OLD, affinity, field, requirements, toleration

NOW = datetime(2025, 1, 1, tzinfo=UTC)


def test_the_generated_module_is_that_of_the_proto(tmp_path):
    root, out = Path(pb.__file__).parents[2], tmp_path / "compiled"
    assert protoc.main(["protoc", f"-I{root}", f"-o{out}", pb.DESCRIPTOR.name]) == 0
    [compiled] = FileDescriptorSet.FromString(out.read_bytes()).file
    for message in compiled.message_type:
        for each in (*message.field, *(f for inner in message.nested_type for f in inner.field)):
            each.ClearField("json_name")
    assert compiled == type(compiled).FromString(pb.DESCRIPTOR.serialized_pb), "run `make proto`"


def spec_of(needs):
    request = pb.MaxAvailableReplicasRequest.FromString(field(2, needs))
    return replicas_query(request).components[0].template.spec


def test_a_quantity_is_read_from_karmadas_own_bytes():
    entry = field(1, "cpu") + field(2, bytes.fromhex("0a04 3530306d"))
    assert spec_of(field(5, entry)).containers[0].resources.requests == {"cpu": "500m"}


def test_new_numbers_hold_over_old_ones():
    def needs(word, numbers):
        rules = {"required": affinity(word, "Exists"), "tolerations": [toleration(word, "", "")]}
        return requirements({f"example.com/{word}": "1"}, numbers=numbers, **rules)

    assert spec_of(needs("new", NEW) + needs("old", OLD)) == spec_of(needs("new", OLD))


def test_an_empty_affinity_is_none_under_the_new_number_and_matches_nothing_under_the_old():
    assert spec_of(requirements({}, required=b"", numbers=NEW)).node_affinity is None
    assert spec_of(requirements({}, required=b"", numbers=OLD)).node_affinity == ()


def waiting(seconds, reason="Unschedulable", phase="Pending", status="False"):
    condition = Condition("PodScheduled", status, reason, NOW - timedelta(seconds=seconds))
    return Pod(status=PodStatus(phase=phase, conditions=(condition,)))


@pytest.mark.parametrize(
    ("pod", "threshold", "count"),
    [
        pytest.param(waiting(61), 60, 1, id="past the threshold"),
        pytest.param(waiting(60), 60, 0, id="at it"),
        pytest.param(waiting(-5), -60, 0, id="a negative threshold is zero"),
        pytest.param(waiting(99, reason="SchedulingGated"), 0, 0, id="gated"),
        pytest.param(waiting(99, phase="Failed"), 0, 0, id="finished"),
        pytest.param(waiting(99, status="True"), 0, 0, id="scheduled"),
        pytest.param(Pod(), 0, 0, id="not yet tried"),
    ],
)
def test_which_pods_are_unschedulable(pod, threshold, count):
    assert count_unschedulable([pod], timedelta(seconds=threshold), NOW) == count


def workload(uid, image, *, owner="web", created="2025", **labels):
    owners = [{"uid": owner, "controller": True}]
    metadata = {"uid": uid, "name": uid, "creationTimestamp": created, "ownerReferences": owners}
    template = {"metadata": {"labels": {"app": "web", **labels}}, "spec": {"image": image}}
    return {"metadata": metadata, "spec": {"template": template}}


def test_the_current_replicaset_is_the_oldest_owned_one_with_the_same_template():
    hashed = {"pod-template-hash": "abc"}
    others = [
        workload("previous", "v1", created="2020", **hashed),
        workload("foreign", "v2", created="2020", owner="other", **hashed),
        workload("relabelled", "v2", created="2020", tier="x", **hashed),
    ]
    twins = [workload("a", "v2", created="2024", **hashed), workload("b", "v2", created="2023")]
    assert current_replicaset(workload("web", "v2"), others + twins) == "b"
    assert current_replicaset(workload("web", "v2"), others) is None
