from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from schedbus import read_workload
from schedbus.model.estimates import EstimateQuery
from schedbus.model.reservations import LABEL, ReservableQuery, ReservationsQuery
from schedbus.model.waiting import WhyQuery
from schedbus.reserving import lease_for
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.cycle import KindView
from schedbus.scheduling.solve.estimate import estimate
from schedbus.scheduling.solve.explain.questions import why
from schedbus.scheduling.solve.held import HELD
from schedbus.scheduling.solve.reservations import judge, list_reservations
from schedbus_sandbox import devices
from tests.support.clusters import HOST, apart, component, resident, term
from tests.support.objects import node, pod, replicaset, resourcequota
from tests.support.queues import queued_cluster

NOW = datetime(2030, 1, 1, tzinfo=UTC)
NODES = [node("a", cpu="4"), node("b", cpu="4")]


def lease(name, *workloads, granted=True, version=1, age=0, replicas=1, **spec):
    workloads = workloads or [replicaset(name, replicas=replicas, **spec)]
    built = lease_for(name, read_workload(*workloads, together=len(workloads) > 1), 600, "")
    created = (NOW - timedelta(seconds=age)).isoformat()
    built["metadata"] |= {
        "uid": name,
        "resourceVersion": str(version),
        "creationTimestamp": created,
    }
    built["spec"]["holderIdentity"] = name * granted
    return built | {"kind": "Lease"}


def cluster_with(*manifests):
    return replace(queued_cluster([*NODES, *manifests]), now=lambda: NOW)


def ask(*manifests, partial=False, **spec):
    query = EstimateQuery(components=(component(**spec),), partial=partial)
    return estimate(query, cluster_with(*manifests))


def verdict(*manifests):
    return judge(
        ReservableQuery(namespace="default", id="me", uid="me"), cluster_with(*manifests), Budget()
    )


@pytest.mark.parametrize(
    ("more", "room"),
    [
        pytest.param([], 5, id="held"),
        pytest.param([resident("p", "b", cpu="1", labels={LABEL: "job"})], 5, id="one is bound"),
        pytest.param([resident("p", "b", cpu="2", labels={LABEL: "job"})], 4, id="with a sidecar"),
        pytest.param([resident("p", "b", labels={LABEL: "job"}, phase="Failed")], 6, id="and done"),
        pytest.param([pod("p", cpu="1", labels={LABEL: "job"})], 5, id="one waits"),
        pytest.param(
            [resident("p", "b", cpu="1", labels={LABEL: "job"}, namespace="x")], 4, id="abroad"
        ),
        pytest.param([lease("old", cpu="1", age=601)], 5, id="another's time is up"),
        pytest.param([lease("new", cpu="1", granted=False)], 5, id="another is not granted"),
    ],
)
@pytest.mark.parametrize("partial", [False, True], ids=["ours", "Karmada's"])
def test_an_estimate_counts_a_reservation_or_its_pods(more, room, partial):
    assert ask(lease("job", replicas=3, cpu="1"), *more, cpu="1", partial=partial).replicas == room


def test_its_own_pods_may_have_the_room():
    assert ask(lease("job", replicas=3, cpu="1"), cpu="1", labels={LABEL: "job"}).replicas == 8


def test_a_pod_stands_for_the_role_that_it_is_like():
    job = lease("job", replicaset("head", cpu="3"), replicaset("worker", cpu="1"))
    cluster = cluster_with(job, resident("p", "a", cpu="1100m", labels={LABEL: "job"}))
    [item] = list_reservations(ReservationsQuery(), cluster, Budget()).items
    assert (item.state, item.pods, item.bound, item.request) == ("held", 2, 1, {"cpu": 3000})


def test_a_quota_is_charged_once():
    job, waiting = lease("job", replicas=3, cpu="1"), pod("p", cpu="1", labels={LABEL: "job"})
    assert ask(job, resourcequota("q", {"pods": "4"}, used={"pods": "0"})).replicas == 1
    assert ask(job, waiting, resourcequota("q", {"pods": "4"}, used={"pods": "1"})).replicas == 1


def test_held_pods_repel_and_take_devices():
    assert ask(lease("job", affinity=apart(term(HOST)))).excluded == {
        "anti-affinity of other pods": 1
    }
    template = devices.claim_template("gpu", devices.claim_spec(devices.demand(1)))
    gpus = devices.resource_slice("a", [devices.device(f"gpu-{n}") for n in range(3)])
    uses = {"resourceClaims": devices.uses(template)}
    held = lease("job", replicas=2, **uses)
    assert ask(devices.device_class(), template, gpus, held, **uses).replicas == 1


@pytest.mark.parametrize(
    ("held", "asked", "exact", "sure"),
    [
        pytest.param({"cpu": "1"}, {"cpu": "1"}, True, True, id="like pods"),
        pytest.param({"cpu": "1"}, {"cpu": "2"}, False, True, id="enough wherever they go"),
        pytest.param(
            {"cpu": "1"}, {"cpu": "4"}, False, False, id="one on each node would spoil it"
        ),
        pytest.param(
            {"nodeSelector": {HOST: "a"}}, {"nodeSelector": {HOST: "b"}}, True, True, id="apart"
        ),
    ],
)
def test_where_held_pods_go_may_matter(held, asked, exact, sure):
    answer = ask(lease("job", replicas=2, **held), **asked)
    assert (answer.inexact, answer.fits, answer.sure) == ([] if exact else [HELD], True, sure)


def test_why_names_the_reservations_but_not_its_own():
    waiting = [pod("other", cpu="3"), pod("own", cpu="3", labels={LABEL: "job"})]
    cluster = cluster_with(lease("job", replicas=2, cpu="3"), *waiting)
    other, own = (
        why(WhyQuery(kind="pod", name=n), cluster, Budget()).cause for n in ("other", "own")
    )
    assert (other.code, own.code) == ("resources", "none")
    assert other.message.endswith("Room is held for default/job.")


ME = {"granted": False, "version": 10, "replicas": 2, "cpu": "2"}
BIG = {"replicas": 3, "cpu": "2"}


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        pytest.param([], "fits", id="alone"),
        pytest.param([lease("x", version=20, **BIG)], "refused", id="a later one is granted"),
        pytest.param([lease("x", version=20, granted=False, **BIG)], "fits", id="a later one asks"),
        pytest.param(
            [lease("x", version=9, granted=False, **BIG)], "undecided", id="an earlier one"
        ),
        pytest.param([lease("x", version=9, granted=False, cpu="4")], "fits", id="room for both"),
        pytest.param([lease("x", version=9, granted=False, age=31, **BIG)], "fits", id="it died"),
    ],
)
def test_a_lease_is_judged_beside_those_before_it(others, expected):
    assert verdict(lease("me", **ME), *others).verdict == expected


def test_crumbs_are_owed_to_a_reservation_that_is_short():
    found = verdict(lease("me", granted=False, cpu="1"), lease("x", replicas=3, cpu="3"))
    assert (found.verdict, "owed to default/x" in found.reason) == ("refused", True)


def test_nothing_is_decided_while_an_earlier_lease_could_be_missing():
    cluster = replace(cluster_with(lease("me", **ME)), view_of=lambda _: KindView(is_whole=False))
    query = ReservableQuery(namespace="default", id="me", uid="me")
    assert judge(query, cluster, Budget()).verdict == "undecided"
