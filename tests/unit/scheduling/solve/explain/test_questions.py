import msgspec
import pytest

from schedbus.kinds import JOB, REPLICASET, STATEFULSET, Filters
from schedbus.model.waiting import PendingQuery, WhyQuery
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.solve.explain import questions
from schedbus_sandbox import devices
from tests.support.clusters import HOST, aligned, apart, limit_range, resident, taint, term
from tests.support.objects import (
    manifest,
    node,
    pod,
    pod_spec,
    podgroup,
    replicaset,
    resourcequota,
    statefulset,
)
from tests.support.queues import GPU, gang, queued_cluster, volcano_queue

NODES = [node(f"gpu-{at}", extended={GPU: "8"}) for at in range(1, 5)]
CONTROLLERS = {kind.resource.kind: kind for kind in (REPLICASET, STATEFULSET, JOB)}


def cluster_with(objects):
    cluster = queued_cluster([each for each in objects if each["kind"] not in CONTROLLERS])
    for each in objects:
        if kind := CONTROLLERS.get(each["kind"]):
            found = kind.read(msgspec.json.encode(each), Filters())
            cluster.state.put(kind, found.key, found)
    return cluster


def why(target, *objects):
    kind, name = target.split("/")
    return questions.why(WhyQuery(kind=kind, name=name), cluster_with(objects), Budget())


def pending(*objects, **query):
    return questions.pending(PendingQuery(**query), cluster_with(objects), Budget())


def codes(answer):
    return [answer.cause.code, *(each.code for each in answer.others)]


def holding(*gpus):
    return [
        resident(f"nb-{at}", f"gpu-{at}", extended={GPU: str(n)}) for at, n in enumerate(gpus, 1)
    ]


def stored(built, second=0):
    meta = built["metadata"]
    meta |= {"uid": meta["name"], "creationTimestamp": f"2025-01-01T00:00:{second:02}Z"}
    return built


def test_a_gang_that_the_free_gpus_would_hold_if_they_were_together():
    group = gang("train", "default", {GPU: "6"}, waiting=3)
    answer = why("pod/train-w1", *NODES, *holding(3, 3, 3, 4), volcano_queue("default"), *group)
    assert (answer.kind, answer.name, answer.pods, answer.minimum) == ("PodGroup", "train", 3, 3)
    assert (
        answer.cause.message
        == "Needs 3 pods of 6 GPUs. 19 GPUs are free, but at most 5 on any node."
    )
    assert codes(answer) == ["fragmentation"]
    assert answer.cause.in_the_way == ["default/nb-1", "default/nb-2", "default/nb-3"]


def test_a_queue_at_its_ceiling_comes_before_the_nodes():
    queue, group = (
        volcano_queue("small", capability={GPU: "4"}),
        gang("big", "small", {GPU: "8"}, waiting=3),
    )
    answer = why("pg/big", *NODES, *holding(8, 8), queue, *group)
    assert (codes(answer), answer.queue) == (["queue", "resources"], "small")
    assert "Needs 24 nvidia.com/gpu" in answer.cause.message
    assert answer.others[0].message.endswith(
        "24 in all. Only 16 GPUs are free on the 4 nodes that it may use."
    )


def test_a_group_that_lacks_pods():
    group = gang("half", "default", {GPU: "1"}, waiting=2, members=4)
    answer = why("podgroup/half", *NODES, volcano_queue("default"), *group)
    assert (codes(answer), answer.pods) == (["gang"], 4)


@pytest.mark.parametrize(
    ("options", "others", "expected", "words"),
    [
        ({"nodeSelector": {"a": "b"}}, [], ["nodes"], "nodeSelector does not match (4 nodes)"),
        ({"extended": {GPU: "9"}}, [], ["fragmentation"], "has more than 8 GPUs in all"),
        ({"extended": {"example.com/tpu": "1"}}, [], ["resources"], "has any example.com/tpu"),
        ({"schedulerName": "mine"}, [], ["none"], "the scheduler mine has not taken it"),
        ({"affinity": apart(term(HOST))}, [], ["none"], "nothing in its way"),
        (
            {"cpu": "6", "memory": "1Gi", "guaranteed": True},
            [aligned(f"gpu-{at}", 4, 4) for at in range(1, 5)],
            ["fragmentation"],
            "NUMA zone",
        ),
        (
            {"cpu": "99", "schedulingGates": [{"name": "a"}], "nodeSelector": {"a": "b"}},
            [],
            ["gated", "nodes", "resources"],
            "1 scheduling gate: a",
        ),
    ],
)
def test_a_bare_pod(options, others, expected, words):
    answer = why("pod/web", *NODES, *others, pod("web", **options))
    assert codes(answer) == expected
    assert words in f"{answer.cause.message} {answer.cause.remedy}"


def test_what_lies_behind_a_taint_is_judged_on_the_nodes_that_it_asks_for():
    chosen = node("chosen", cpu="1", labels={"pool": "a"}, taints=[taint("pool")])
    answer = why("pod/web", *NODES, chosen, pod("web", cpu="2", nodeSelector={"pool": "a"}))
    assert codes(answer) == ["nodes", "resources"]


@pytest.mark.parametrize(
    ("guard", "code", "words"),
    [
        (limit_range({"max": {"cpu": "500m"}}), "admission", "LimitRange default/limits"),
        (resourcequota("team", {"pods": "3"}, used={"pods": "3"}), "quota", "admits none: pods in"),
    ],
)
def test_pods_that_are_refused_need_not_exist(guard, code, words):
    owner = stored(manifest("apps/v1", "Deployment", "web", "default"))
    controllers = [
        stored(replicaset("web-1", owner=owner, cpu="1")),
        stored(statefulset("db", cpu="1")),
    ]
    for target in ("deploy/web", "replicaset/web-1", "sts/db"):
        answer = why(target, *NODES, guard, *controllers)
        assert (codes(answer), answer.pods) == ([code], 1)
        assert words in answer.cause.message


def test_a_pod_that_exists_is_not_charged_again_but_its_missing_claim_is():
    line = "count/resourceclaims.resource.k8s.io"
    template = devices.claim_template("gpu", devices.claim_spec(devices.demand()))
    supply = [devices.device_class(), devices.resource_slice("gpu-1", [devices.device("a")])]
    waiting = stored(pod("web", resourceClaims=devices.uses(template)))

    def with_quota(claims):
        quota = resourcequota("team", {"pods": "1", line: claims}, used={"pods": "1", line: "0"})
        return codes(why("pod/web", *NODES, *supply, template, quota, waiting))

    assert (with_quota("1"), with_quota("0")) == (["none"], ["quota"])


def test_an_operators_job_is_found_through_what_it_owns():
    owner = stored(manifest("jobset.x-k8s.io/v1alpha2", "JobSet", "run", "default"))
    spec = {"parallelism": 2, "template": {"spec": pod_spec(extended={GPU: "9"})}}
    jobs = [stored(manifest("batch/v1", "Job", n, "default", owner=owner, spec=spec)) for n in "ab"]
    answer = why("jobsets.jobset.x-k8s.io/run", *NODES, *jobs)
    assert (answer.kind, answer.pods, answer.request[GPU]) == ("JobSet", 4, 36)
    assert why("jobset/other", *NODES, *jobs) is None


def test_pending_has_a_row_for_each_group_controller_and_bare_pod_oldest_first():
    owner = stored(manifest("kubeflow.org/v1", "PyTorchJob", "torch", "default"))
    objects = [stored(pod(f"torch-{at}", owner=owner), 20 + at) for at in range(3)]
    objects += [stored(pod("bare"), 30), stored(podgroup("empty", minMember=2), 10)]
    objects[-1]["status"] = {"phase": "Pending"}
    rows = [(each.kind, each.name, each.pods) for each in pending(*NODES, *objects).items]
    assert rows == [("PodGroup", "empty", 2), ("PyTorchJob", "torch", 3), ("Pod", "bare", 1)]
    first = pending(*NODES, *objects, limit=2)
    rest = pending(*NODES, *objects, after=first.next)
    assert ([each.name for each in rest.items], rest.next) == (["bare"], None)


def test_one_costly_item_does_not_fail_the_list(monkeypatch):
    monkeypatch.setattr(questions, "_ITEM_STEPS", 2000)
    terms = [term(f"key-{at}") for at in range(200)]
    items = pending(*NODES, pod("a", affinity=apart(*terms)), pod("b", cpu="99")).items
    assert [(each.cause.code, each.ignored) for each in items] == [
        ("none", ["all of its rules"]),
        ("resources", []),
    ]
