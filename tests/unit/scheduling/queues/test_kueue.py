import msgspec
import pytest

from schedbus import read_workload
from schedbus.kinds import Filters
from schedbus.kinds.kueue import KUEUE_WORKLOAD
from schedbus.model.kueue import QUEUE_LABEL
from schedbus.model.usage import UsageQuery
from schedbus.model.waiting import WhyQuery
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.cycle import KindView
from schedbus.scheduling.queues.kueue.plugin import BY_DEFAULT, Kueue
from schedbus.scheduling.solve.estimate import Cluster, estimate
from schedbus.scheduling.solve.explain.questions import why
from schedbus.scheduling.usage.shares import usage
from tests.support.clusters import resident, taint
from tests.support.objects import container, manifest, node, pod, pod_spec
from tests.support.queues import (
    GPU,
    answer_for,
    kueue_object,
    queued_cluster,
    reserving,
    waiting_in,
)

NODES = [
    node("a100", extended={GPU: "8"}, labels={"pool": "a100"}, taints=[taint(GPU)]),
    node("l4", extended={GPU: "64"}, labels={"pool": "l4"}),
]
TOLERATED = [{"key": GPU, "operator": "Exists"}]
FLAVORS = [
    kueue_object(
        "ResourceFlavor", "a100", spec={"nodeLabels": {"pool": "a100"}, "tolerations": TOLERATED}
    ),
    kueue_object("ResourceFlavor", "l4", spec={"nodeLabels": {"pool": "l4"}}),
]


def queue(name="team", used=0, flavors=("a100",), limits=None, quota=12, **spec):
    line = {"name": GPU, "nominalQuota": quota, **(limits or {})}
    quotas = [{"name": each, "resources": [line]} for each in flavors]
    groups = [{"coveredResources": [GPU], "flavors": quotas}]
    spec = {"namespaceSelector": {}, "resourceGroups": groups} | spec
    return [
        kueue_object("ClusterQueue", name, spec=spec, status=reserving({flavors[0]: {GPU: used}})),
        kueue_object("LocalQueue", name, "default", spec={"clusterQueue": name}),
    ]


def job(pods, name="train", queue="team"):
    spec = {"parallelism": pods, "template": {"spec": pod_spec(extended={GPU: "2"})}}
    built = manifest("batch/v1", "Job", name, "default", queue and {QUEUE_LABEL: queue}, spec=spec)
    built["metadata"]["uid"] = name
    return built


def workload(name, pods, second=0, status=None, **spec):
    pod_set = {"name": "main", "count": pods, "template": job(pods)["spec"]["template"]}
    spec = {"queueName": "team", "podSets": [pod_set]} | spec
    built = kueue_object(
        "Workload", f"job-{name}", "default", owner=job(pods, name), spec=spec, status=status
    )
    built["metadata"]["creationTimestamp"] = f"2025-01-01T00:00:{second:02}Z"
    return built


def test_a_flavor_chooses_the_nodes_and_the_quota_may_be_tighter():
    roomy = answer_for([*NODES, *FLAVORS, *queue()], job(4))
    assert (roomy.nodes, roomy.exact, roomy.fits, roomy.ignored) == ({"a100": 4}, True, True, [])
    tight = answer_for([*NODES, *FLAVORS, *queue(used=7)], job(4))
    assert (tight.replicas, tight.fits, tight.queue.reason) == (
        2,
        False,
        "5 of 12 left in flavor a100",
    )


def test_a_job_goes_whole_to_the_first_flavor_with_room_and_is_sure_to_fit():
    answer = answer_for([*NODES, *FLAVORS, *queue(used=7, flavors=("a100", "l4"))], job(4))
    assert (list(answer.nodes), answer.exact, answer.sure) == (["l4"], False, True)


def test_borrowing_and_lending():
    a = queue("a", 6, ["l4"], {"borrowingLimit": 4}, 8, cohortName="all")
    b = queue("b", 3, ["l4"], {"lendingLimit": 5}, 12, cohort="all")
    objects = [*NODES, *FLAVORS, *a, *b]
    left = [answer_for(objects, job(1, queue=name)).queue.reason.split()[0] for name in "ab"]
    assert left == ["6", "11"]
    items = usage(UsageQuery(by="queue"), queued_cluster(objects), Budget()).items
    assert [(each.limit[GPU], each.deserved[GPU]) for each in items] == [(12, 8), (20, 12)]


def test_cohorts_that_go_round_stop_their_queues():
    cohorts = [kueue_object("Cohort", a, spec={"parentName": b}) for a, b in ("xy", "yx")]
    answer = answer_for([*NODES, *FLAVORS, *cohorts, *queue(cohortName="x")], job(1))
    assert (answer.replicas, answer.queue.reason) == (0, "its cohorts are each other's parents")


def test_the_default_queue_applies_with_a_doubt():
    answer = answer_for([*NODES, *FLAVORS, *queue("default")], job(1, queue=None))
    assert (answer.replicas, answer.inexact) == (4, [BY_DEFAULT])


def test_a_queue_that_cannot_be_applied_is_named():
    known = queued_cluster(NODES)
    absent = Cluster(known.profile, known.state, lambda kind: KindView(absent="queue" in kind.name))
    answer = estimate(read_workload(job(1)).query(), absent)
    assert answer.ignored == ["Kueue's queue team, as Kueue is not installed"]
    unseen = answer_for(NODES, job(1), unwatched=["clusterqueue"])
    assert "the quota of Kueue's queue team" in unseen.ignored


def test_why_says_how_much_is_short_and_how_many_are_ahead():
    line = [workload("old", 5, 1), workload("train", 4, 2), workload("vip", 6, 3, priority=9)]
    cluster = queued_cluster([*NODES, *FLAVORS, *queue(used=7), *line, workload("late", 6, 4)])
    for target in (WhyQuery(kind="job", name="train"), WhyQuery(kind="wl", name="job-train")):
        answer = why(target, cluster, Budget())
        assert (answer.kind, answer.pods, answer.queue, answer.others) == ("Job", 4, "team", [])
        assert answer.cause.message == (
            f"Needs 8 {GPU}, and Kueue's queue team has 5 of 12 left in flavor a100: 3 short, "
            "and 2 workloads are ahead of it."
        )


CHECKED = {
    "admission": {"clusterQueue": "team"},
    "admissionChecks": [{"name": "scale-up", "state": "Pending"}],
}


@pytest.mark.parametrize(
    ("waiting", "words"),
    [
        (workload("a", 1, active=False), "deactivated"),
        (workload("a", 1, queueName="other"), "there is no LocalQueue default/other"),
        (workload("a", 1, status=CHECKED), "waits for admission checks: scale-up"),
        (workload("a", 7), "would not fit an idle queue"),
    ],
)
def test_other_causes(waiting, words):
    _, [cause] = waiting_in(Kueue, [*FLAVORS, *queue(), waiting])["a"]
    assert words in cause.message + cause.remedy


def test_kueues_gate_gives_way_to_the_queues_cause():
    gated = pod("web", extended={GPU: "2"}, schedulingGates=[{"name": "kueue.x-k8s.io/admission"}])
    gated["metadata"]["uid"] = "web"
    cluster = queued_cluster([*NODES, *FLAVORS, *queue(used=12), gated, workload("web", 1)])
    answer = why(WhyQuery(kind="pod", name="web"), cluster, Budget())
    assert (answer.cause.code, answer.others, answer.pods) == ("queue", [], 1)


def test_an_admitted_workload_keeps_no_template_and_its_pods_count_for_its_queue():
    admitted = {
        "admission": {"clusterQueue": "team"},
        "conditions": [{"type": "Admitted", "status": "True"}],
    }
    cluster = queued_cluster(
        [*NODES, *FLAVORS, *queue(), resident("a-0", "l4", owner=job(1, "a"), cpu="1")]
    )
    found = KUEUE_WORKLOAD.read(msgspec.json.encode(workload("a", 1, status=admitted)), Filters())
    cluster.state.put(KUEUE_WORKLOAD, found.key, found)
    [item] = usage(UsageQuery(by="queue"), cluster, Budget()).items
    assert (found.spec.pod_sets, item.name, item.requested["cpu"], item.waiting) == (
        (),
        "team",
        1000,
        {},
    )


def test_a_waiting_workload_keeps_only_scheduling_facts():
    secret = container(env=[{"name": "A", "value": "hunter2"}], args=["hunter2"])
    template = {"metadata": {"annotations": {"a": "hunter2"}}, "spec": {"containers": [secret]}}
    refused = {"type": "QuotaReserved", "status": "False", "message": "Invalid value: hunter2"}
    built = workload("a", 1, podSets=[{"template": template}], status={"conditions": [refused]})
    found = KUEUE_WORKLOAD.read(msgspec.json.encode(built), Filters())
    assert found.spec.pod_sets
    assert b"hunter2" not in msgspec.json.encode(found)
