from dataclasses import replace

import msgspec
import pytest

from schedbus.kinds import PENDINGPOD, PODGROUP, Filters
from schedbus.kinds.queues import VOLCANO_CONFIG
from schedbus.model.errors import NotReadyError
from schedbus.scheduling.cycle import KindView
from schedbus.scheduling.queues.volcano.plugin import ASSUMED, Volcano
from schedbus.scheduling.solve.estimate import estimate
from schedbus.workloads import read_workload
from tests.support.clusters import add, remove, resident
from tests.support.objects import deployment, manifest, node, pod, pod_spec, podgroup
from tests.support.queues import (
    answer_for,
    gang,
    member_of,
    plugin_on,
    queued_cluster,
    volcano_config,
    volcano_queue,
    waiting_in,
)

NODE = node("n", cpu="100", pods=1000)
PROPORTION = volcano_config("overcommit", "proportion")
CAPACITY = volcano_config("overcommit", "capacity")
HIERARCHY = volcano_config({"name": "capacity", "enableHierarchy": True})


def cpus(amount):
    return {"cpu": str(amount)}


def limited(name, amount, **spec):
    return volcano_queue(name, capability=cpus(amount), **spec)


def web(cpu=1, queue="a", members=None, replicas=50):
    least = {"scheduling.volcano.sh/group-min-member": str(members)} if members else {}
    marks = {"annotations": least, "pod_annotations": {"scheduling.volcano.sh/queue-name": queue}}
    return deployment("web", replicas=replicas, cpu=str(cpu), schedulerName="volcano", **marks)


def job(minimum, **tasks):
    """Tasks by name, each with its replicas and cpus."""
    listed = [
        {"name": name, "replicas": size, "template": {"spec": pod_spec(cpu=str(cpu))}}
        for name, (size, cpu) in tasks.items()
    ]
    spec = {"queue": "a", "minAvailable": minimum, "tasks": listed}
    return manifest("batch.volcano.sh/v1alpha1", "Job", "train", spec=spec)


def rivals(wanted):
    return [
        volcano_queue("a"),
        volcano_queue("b", weight=3),
        *gang("held", "a", cpus(40), on=["n"]),
        *gang("rival", "b", cpus(wanted), waiting=1),
    ]


FAMILY = [
    limited("parent", 40),
    limited("a", 30, parent="parent"),
    volcano_queue("b", parent="parent"),
    *gang("x", "a", cpus(10), on=["n"]),
    *gang("y", "b", cpus(25), on=["n"]),
]


@pytest.mark.parametrize(
    ("objects", "cpu", "replicas", "reason"),
    [
        ([PROPORTION, *rivals(30)], 4, 7, "30 of 70 left of its share by weight"),
        ([PROPORTION, *rivals(75)], 4, 0, "0 of 25 left of its share by weight"),
        ([CAPACITY, limited("a", 8)], 3, 2, "8 of 8 left of its capability"),
        (
            [CAPACITY, limited("a", 80), volcano_queue("b", guarantee={"resource": cpus(30)})],
            10,
            7,
            "70 of 70 left of what the cluster can give it",
        ),
        ([HIERARCHY, *FAMILY], 1, 5, "5 of 40 left of the ancestor parent's capability"),
        ([CAPACITY, *FAMILY], 1, 20, "20 of 30 left of its capability"),
        ([CAPACITY, volcano_queue("b")], 1, 0, "it does not exist"),
        ([CAPACITY, volcano_queue("a", "Closing")], 1, 0, "it is Closing"),
        (
            [HIERARCHY, volcano_queue("a"), volcano_queue("b", parent="a")],
            1,
            0,
            "it has child queues, and only those take pods",
        ),
    ],
)
def test_the_tightest_line_is_shown(objects, cpu, replicas, reason):
    answer = answer_for([NODE, *objects], web(cpu))
    assert (answer.replicas, answer.queue.replicas, answer.queue.reason) == (
        replicas,
        replicas,
        reason,
    )
    assert (answer.queue.system, answer.queue.name, answer.fits) == ("volcano", "a", False)


@pytest.mark.parametrize(
    ("objects", "culprit"),
    [
        ([volcano_queue("b", parent="gone")], "the parent gone of the queue b does not exist"),
        ([volcano_queue("b", parent="c"), volcano_queue("c", parent="b")], "queue b form a cycle"),
        (
            [volcano_queue("b"), volcano_queue("c", parent="b"), podgroup("g", queue="b")],
            "the queue b has both PodGroups and child queues",
        ),
    ],
)
def test_a_broken_hierarchy_stops_every_queue_and_is_named(objects, culprit):
    answer = answer_for([NODE, HIERARCHY, volcano_queue("a"), *objects], web())
    assert answer.replicas == 0
    assert culprit in answer.queue.reason


BUSY = [
    limited("a", 32),
    *gang("elastic", "a", cpus(4), on=["n"] * 5, members=4),
    *gang("promised", "a", cpus(8), waiting=1),
]


@pytest.mark.parametrize(
    ("config", "members", "replicas"),
    [
        pytest.param(CAPACITY, 8, 12, id="elastic pods give way, and promises count"),
        pytest.param(CAPACITY, 10, 0, id="a larger minimum stays out"),
        pytest.param(volcano_config("capacity", actions="allocate"), 10, 12, id="no enqueue"),
        pytest.param(
            volcano_config("capacity", first=["overcommit"]), 10, 12, id="an earlier tier"
        ),
    ],
)
def test_a_group_must_be_enqueued_first(config, members, replicas):
    answer = answer_for([NODE, config, *BUSY], web(members=members))
    assert (answer.replicas, answer.fits, answer.minimum) == (replicas, bool(replicas), members)


@pytest.mark.parametrize(("factor", "fits"), [(None, False), (0.5, False), (1.5, True), (2, True)])
def test_overcommit_counts_other_schedulers_pods_and_all_promises(factor, fits):
    overcommit = {"name": "overcommit", "arguments": {"overcommit-factor": factor}}
    objects = [NODE, volcano_config(overcommit, "capacity"), *map(volcano_queue, "ab")]
    objects += [resident("other", "n", cpu="50"), *gang("promised", "b", cpus(65), waiting=1)]
    assert answer_for(objects, web(members=6)).fits == fits


@pytest.mark.parametrize(("room", "missing"), [(4, None), (3, 1)])
def test_a_queue_holds_a_job_to_its_minimum(room, missing):
    objects = [NODE, volcano_config("capacity", actions="allocate"), limited("a", room)]
    answer = answer_for(objects, job(4, master=(1, 1), worker=(8, 1)))
    assert (answer.replicas, answer.fits) == (0, not missing)
    assert (answer.shortfall and answer.shortfall.pods) == missing


def test_a_podgroup_in_the_files_gives_the_queue_and_the_minimum():
    workload = deployment("web", replicas=9, cpu="1", schedulerName="volcano")
    workload["spec"]["template"]["metadata"]["annotations"] = member_of("g")["annotations"]
    objects = [NODE, CAPACITY, limited("a", 4)]
    answer = answer_for(objects, workload, podgroup("g", queue="a", minMember=3))
    assert (answer.replicas, answer.fits, answer.minimum) == (4, True, 3)


@pytest.mark.parametrize("config", [[], [PROPORTION | {"data": {"volcano-scheduler.conf": "["}}]])
def test_without_a_configuration_the_default_is_assumed_and_said(config):
    answer = answer_for([NODE, *config, *rivals(30)], web(4))
    assert (answer.replicas, answer.inexact, answer.queue.assumed) == (7, [ASSUMED], ASSUMED)
    either = answer_for([NODE, *config, limited("a", 8)], web(), unwatched=["volcanoconfig"])
    assert (either.exact, either.ignored, either.queue.assumed) == (True, [], ASSUMED)


def test_only_what_is_configured_and_not_modelled_is_named():
    config = volcano_config("binpack", "numa-aware", "capacity", actions="allocate, reclaim")
    assert answer_for([NODE, config, volcano_queue("a")], web()).ignored == [
        "Volcano's action reclaim",
        "Volcano's plugin numa-aware",
    ]


def test_volcano_does_not_preempt_as_kube_scheduler_would():
    objects = [NODE, CAPACITY, volcano_queue("a"), resident("low", "n", cpu="90", priority=-5)]
    assert answer_for(objects, web()).with_preemption == 10


def test_only_volcanos_pods_wait_for_its_kinds():
    syncing = {kind: KindView(problem=f"{kind.name} is syncing") for kind in Volcano.kinds}
    cluster = queued_cluster([NODE, CAPACITY, limited("a", 4)])
    cluster = replace(cluster, view_of=lambda kind: syncing.get(kind, KindView()))
    plain = estimate(read_workload(deployment("web", cpu="1")).query(), cluster)
    assert (plain.replicas, plain.queue) == (100, None)
    with pytest.raises(NotReadyError, match="volcanoqueue is syncing"):
        estimate(read_workload(web()).query(), cluster)


def test_the_ledger_follows_each_change_and_spares_a_fork():
    group, first, second = gang("g", "a", cpus(2), on=["n", "n"])
    cluster = queued_cluster([NODE, CAPACITY, limited("a", 10), group, first])

    def count(of=cluster):
        return estimate(read_workload(web()).query(), of).replicas

    assert count() == 8
    fork = cluster.fork()
    add(cluster.state, second)
    assert (count(), count(fork), count()) == (6, 8, 6)
    add(cluster.state, resident("g-0", "n", cpu="2", deleted=True, **member_of("g")))
    assert count() == 8
    remove(cluster.state, group)
    assert count() == 10


def test_only_scheduling_facts_of_the_configuration_leave_the_watcher():
    config = volcano_config({"name": "extender", "arguments": {"extender.urlPrefix": "u:hunter2"}})
    config["data"]["volcano-scheduler.conf"] += "metrics: {elasticsearch.password: hunter2}"
    kept = VOLCANO_CONFIG.read(msgspec.json.encode(config), Filters()).data.conf
    assert "extender" in kept
    assert "hunter2" not in kept


@pytest.mark.parametrize(("phase", "kept"), [("Inqueue", ["2/3 tasks"]), ("Running", [])])
def test_unschedulable_is_kept_only_while_the_group_waits(phase, kept):
    conditions = [{"type": "Unschedulable", "status": "True", "message": "2/3 tasks"}]
    group = podgroup("g") | {"status": {"phase": phase, "conditions": conditions}}
    found = PODGROUP.read(msgspec.json.encode(group), Filters())
    assert [each.message for each in found.status.conditions] == kept


OWNER = manifest("batch.volcano.sh/v1alpha1", "Job", "j")
OWNER["metadata"]["uid"] = "1"


@pytest.mark.parametrize(
    ("group", "code", "message"),
    [
        (
            gang("g", "a", cpus(1), waiting=2, members=3),
            "gang",
            "starts with 3 pods, and has only 2",
        ),
        (gang("g", "a", cpus(1), waiting=2, minTaskMember={"ps": 1}), "gang", "1 of the task ps"),
        ([pod("p", **member_of("g"))], "gang", "name the PodGroup g, which does not exist"),
        (gang("g", "z", cpus(1), waiting=1), "queue", "queue z takes nothing: it does not exist"),
        (
            gang("g", "a", cpus(3), waiting=2),
            "queue",
            "Needs 6 cpu, and Volcano's queue a has 4 of 4 left of its capability.",
        ),
        (gang("g", "a", cpus(3), on=["n"], waiting=5), "queue", "Needs 3 cpu, and"),
        (
            gang("g", "a", cpus(3), members=2, phase="Pending", owner=OWNER),
            "queue",
            "4 of 4 left of its capability for new groups",
        ),
    ],
)
def test_a_waiting_group_gets_its_cause(group, code, message):
    _, [cause] = waiting_in(Volcano, [NODE, CAPACITY, limited("a", 4), *group])["g"]
    assert cause.code == code
    assert message in cause.message


def test_a_group_that_runs_does_not_wait_and_one_with_room_has_no_cause():
    groups = [*gang("runs", "a", cpus(1), on=["n"]), *gang("next", "a", cpus(1), waiting=3)]
    [(work, causes)] = waiting_in(Volcano, [NODE, CAPACITY, limited("a", 4), *groups]).values()
    assert (work.name, len(work.pods), work.minimum, work.queue, causes) == ("next", 3, 3, "a", [])


def test_each_queue_tells_its_limit_and_its_share():
    plugin = plugin_on(Volcano, [NODE, PROPORTION, *rivals(90)])
    shares = {each.name: (each.limit["cpu"], each.deserved["cpu"]) for each in plugin.shares()}
    assert shares == {"a": (100_000, 25_000), "b": (100_000, 75_000)}
    assert list(map(plugin.queue_of, plugin.cycle.objects(PENDINGPOD).values())) == ["b"]
