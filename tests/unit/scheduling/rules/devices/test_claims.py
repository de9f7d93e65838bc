import msgspec
import pytest

from schedbus import read_workload
from schedbus.kinds import Filters
from schedbus.model.devices import POD_CLAIM_NAME, DeviceCount
from schedbus.model.errors import InputError
from schedbus.scheduling.rules.devices.usage import Holding, device_usage
from schedbus.scheduling.solve.estimate import estimate
from schedbus_sandbox.devices import (
    DRIVER,
    claim_spec,
    demand,
    device_class,
    holding,
    resource_claim,
)
from tests.support.clusters import GPU, add, cluster_of, kind_of, priority_class, remove, resident
from tests.support.objects import namespace, node, pod, resourcequota
from tests.unit.scheduling.rules.devices.asking import BASE, ask, ask_for, gpus, template, user

A = gpus("a")
TWO = template(demand(2))
SHARED = resource_claim("shared", claim_spec(demand(4)))
DEVICES = f"{DRIVER}.deviceclass.resource.k8s.io/devices"
CLAIMS = "count/resourceclaims.resource.k8s.io"
HOLDERS = [resident("x", "a"), resident("y", "a")]
HELD = holding("held", A, [f"gpu-{n}" for n in range(6)], pods=["x", "y"])


def test_the_files_may_bring_the_template_the_claim_and_the_class():
    own = template(demand(2, of="new"))
    answer = ask([A], user(own, SHARED), own, SHARED, device_class("new", "true"))
    assert (answer.replicas, answer.ignored) == (2, [])


@pytest.mark.parametrize("claim", [TWO, SHARED])
def test_a_missing_claim_or_template_is_named(claim):
    assert ask([A], user(claim)).excluded == {
        f"{claim['kind']} {claim['metadata']['name']} does not exist": 3
    }


def test_a_stored_pod_has_its_claim_though_the_template_has_gone():
    stored, made = user(TWO), resource_claim("web-gpus", claim_spec(demand(4)))
    stored["metadata"]["uid"] = "1"
    made["metadata"] |= {"annotations": {POD_CLAIM_NAME: "gpus"}, "ownerReferences": [{"uid": "1"}]}
    assert ask([A, made], stored).replicas == 2


@pytest.mark.parametrize(
    ("claims", "line", "hard", "expected"),
    [
        ([TWO], DEVICES, "10", 3),
        ([TWO], CLAIMS, "5", 2),
        ([template(demand(None))], DEVICES, "67", 2),
        ([template([demand(1), demand(3)])], DEVICES, "10", 2),
        ([TWO, SHARED], DEVICES, "9", 1),
        ([SHARED], DEVICES, "6", 0),
    ],
)
def test_quota_is_charged_for_each_claim_that_is_made(claims, line, hard, expected):
    quota = resourcequota("team", {line: hard}, used={line: "3"})
    answer = ask([A, gpus("b"), gpus("c"), quota], user(*claims), *claims)
    assert (answer.replicas, answer.quota.resource) == (expected, line)


@pytest.mark.parametrize(("label", "expected"), [("true", 16), ("false", 0)])
def test_admin_access_needs_the_label_and_no_free_device(label, expected):
    home = namespace("default")
    home["metadata"]["labels"] = {"resource.kubernetes.io/admin-access": label}
    claim = template(demand(None, adminAccess=True))
    assert ask_for([A, HELD, home], claim, cpu="1").replicas == expected


@pytest.mark.parametrize(
    "kind", ["resourceslice", "resourceclaim", "resourceclaimtemplate", "deviceclass"]
)
def test_a_kind_that_is_not_watched_is_named_and_holds_nothing_against_the_pod(kind):
    answer = ask([A, TWO], user(TWO, cpu="4"), unwatched=[kind])
    assert (answer.replicas, answer.ignored) == (12, [f"{kind} objects, which are not watched"])


def test_a_device_plugins_resource_needs_no_sight_of_classes():
    asked = pod("web", extended={GPU: "1"})
    answer = ask([node("d", extended={GPU: "2"})], asked, unwatched=["deviceclass"])
    assert (answer.replicas, answer.ignored) == (2, [])


def test_a_claim_frees_its_devices_with_its_last_pod():
    cluster, query = cluster_of([*BASE, A, TWO, HELD, *HOLDERS]), read_workload(user(TWO)).query()
    fork, counts = cluster.fork(), []
    for change, holder in zip([remove, remove, add], [*HOLDERS, HOLDERS[0]], strict=True):
        change(fork.state, holder)
        counts.append(estimate(query, fork).replicas)
    assert (counts, estimate(query, cluster).replicas) == ([1, 4, 1], 1)


def test_preemption_frees_devices_though_the_scheduler_would_not_try_it():
    objects = [A, HELD, *HOLDERS, priority_class("high", 10)]
    answer = ask_for(objects, template(demand(4)), priorityClassName="high")
    assert (answer.replicas, answer.with_preemption, answer.preemption.exact) == (0, 2, False)
    assert [each.name for each in answer.preemption.victims] == ["x", "y"]


def test_usage_follows_the_claims():
    state = cluster_of([*BASE, A, HELD]).state
    usage = device_usage(state)["a"][DRIVER]
    assert usage.amount == DeviceCount(total=8, used=6, free=2)
    assert usage.holdings == (Holding("default/held", ("default/x", "default/y"), 6),)
    remove(state, HELD)
    assert device_usage(state, ["a", "b"])["a"][DRIVER].amount == DeviceCount(8, 0, 8)
    remove(state, A)
    assert device_usage(state) == {}


def test_what_is_the_drivers_own_stays_out_of_events_and_queries():
    config = [{"opaque": {"driver": DRIVER, "parameters": {"token": "hunter2"}}}]
    claim, own, of_class = holding("held", A, ["gpu-0"]), template(demand()), device_class()
    for holder in (claim["spec"], claim["status"]["allocation"], own["spec"]["spec"]):
        holder["devices"]["config"] = config
    of_class["spec"]["config"] = config
    claim["status"]["devices"] = [{"data": "hunter2", "networkData": {"ips": ["hunter2"]}}]
    own["spec"]["metadata"] = {"annotations": {"note": "hunter2"}}
    objects = [claim, own, of_class]
    sent = [kind_of(each).read(msgspec.json.encode(each), Filters()) for each in objects]
    text = msgspec.json.encode([sent, read_workload(user(claim, own), *objects).query()])
    assert b"gpu-0" in text
    assert b"hunter2" not in text


@pytest.mark.parametrize(
    ("claim", "complaint"),
    [
        (template(demand(-1)), r"requests\[0\].exactly.count: must be above 0"),
        (template(demand(of="")), "must name a DeviceClass"),
        (template(demand(cuont=2)), "cuont: unknown key"),
        (template(demand(), constraints=[{"matchAttribute": "root"}]), "with its domain"),
        (template(demand(1, "a" * 11_000)), "must have 1 to 10240 bytes"),
        (TWO | {"apiVersion": "resource.k8s.io/v1beta1"}, "v1beta1 has other fields"),
    ],
)
def test_a_claim_that_the_api_server_would_refuse(claim, complaint):
    with pytest.raises(InputError, match=complaint):
        read_workload(user(claim), claim)
