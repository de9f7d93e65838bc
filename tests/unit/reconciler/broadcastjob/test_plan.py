from datetime import timedelta

import pytest

from schedbus.model.kruise import BroadcastJobStatus
from schedbus_reconciler.broadcastjob.plan import (
    Plan,
    concerns,
    decide,
    is_over,
    nodes_to_start,
    parallelism,
    wind_down,
)
from schedbus_reconciler.broadcastjob.pods import Member, members
from tests.broadcastjob.values import NOW, ago, job, pod

CONTINUE = {"failurePolicy": {"type": "Continue"}}
PAUSE = {"failurePolicy": {"type": "Pause"}}
NEVER = {"completionPolicy": {"type": "Never"}}
MINUTE = {"completionPolicy": {"activeDeadlineSeconds": 60}}

# One letter for the pod on each of the nodes a, b and c. A dot is no pod.
PODS = {
    "P": {"phase": "Pending"},
    "R": {"phase": "Running"},
    "S": {"phase": "Succeeded"},
    "F": {"phase": "Failed"},
    "T": {"terminating": True},
    "X": {"restarts": 1},
}


def pods_of(subject, letters):
    placed = zip("abc", letters, strict=True)
    return members(subject, [pod(on, **PODS[letter]) for on, letter in placed if letter != "."])


def plan_for(letters, desired="abc", **spec):
    subject = job(**spec)
    return decide(subject, pods_of(subject, letters), set(desired), NOW)


def was(phase, **fields):
    return {"status": {"phase": phase, "startTime": ago(60), **fields}}


def ended(ending="Complete", seconds_ago=10):
    return was(
        "completed" if ending == "Complete" else "failed",
        completionTime=ago(seconds_ago),
        conditions=[{"type": ending, "status": "True"}],
    )


def on(chosen):
    return "".join(member.node for member in chosen)


@pytest.mark.parametrize(
    ("letters", "spec", "phase", "start", "stop", "news"),
    [
        pytest.param("...", {}, "running", "abc", "", [], id="starts everywhere by default"),
        pytest.param("P..", {"parallelism": 2}, "running", "b", "", [], id="pending is active"),
        pytest.param("S..", {"parallelism": 2}, "running", "bc", "", [], id="success makes room"),
        pytest.param("T..", {"parallelism": 1}, "running", "b", "", [], id="leaving takes no room"),
        pytest.param("RR.", {"parallelism": 1}, "running", "", "", [], id="excess pods stay"),
        pytest.param("...", {"parallelism": 0}, "running", "", "", [], id="zero starts nothing"),
        pytest.param("...", {"deleted": True}, "running", "", "", [], id="nor does a deleted job"),
        pytest.param("SSR", {}, "running", "", "", [], id="waits for the last pod"),
        pytest.param("SSS", {}, "completed", "", "", ["JobComplete"], id="completes"),
        pytest.param("SST", {}, "completed", "", "", ["JobComplete"], id="terminating is done"),
        pytest.param("SSS", NEVER, "running", "", "", [], id="Never does not complete"),
        pytest.param("SS.", NEVER, "running", "c", "", [], id="Never serves a new node"),
        pytest.param("FR.", {}, "failed", "", "b", ["failed pod is found"], id="fails fast"),
        pytest.param("FR.", NEVER, "failed", "", "b", ["failed pod is found"], id="even if Never"),
        pytest.param("XRS", {}, "failed", "", "ab", ["failed pod is found"], id="stops restarts"),
        pytest.param("FR.", NEVER | was("failed"), "failed", "", "b", [], id="fails only once"),
        pytest.param("...", NEVER | was("failed"), "failed", "", "", [], id="and for good"),
        pytest.param("FR.", CONTINUE, "running", "c", "", [], id="Continue goes on"),
        pytest.param("FSX", CONTINUE, "completed", "", "", ["JobComplete"], id="and completes"),
        pytest.param("FR.", PAUSE, "paused", "", "", ["Paused"], id="Pause pauses"),
        pytest.param("FR.", PAUSE | was("paused"), "paused", "", "", [], id="and stays quiet"),
        pytest.param(
            ".R.", PAUSE | was("paused"), "running", "ac", "", ["Continue"], id="until none failed"
        ),
        pytest.param("FR.", {"paused": True}, "paused", "", "", [], id="paused outranks failure"),
        pytest.param(
            "SR.", MINUTE | was("running"), "failed", "", "b", ["DeadlineExceeded"], id="deadline"
        ),
        pytest.param(
            "SR.", MINUTE | was("running") | {"paused": True}, "paused", "", "", [], id="waits"
        ),
    ],
)
def test_one_pass(letters, spec, phase, start, stop, news):
    plan = plan_for(letters, **spec)
    assert plan.status.phase == phase
    assert "".join(nodes_to_start(plan, set(), {})) == start
    assert on(plan.stop) == stop
    assert [notice.reason for notice in plan.news] == news


@pytest.mark.parametrize(
    ("letters", "spec", "counts"),
    [
        pytest.param("PSF", CONTINUE, (1, 1, 1), id="by phase"),
        pytest.param("TTR", {}, (1, 0, 0), id="terminating pods count nowhere"),
        pytest.param("XR.", CONTINUE, (1, 0, 1), id="over the restart limit is failed"),
        pytest.param("FRS", {}, (0, 1, 2), id="failing counts the active as failed"),
        pytest.param("...", {}, (0, 0, 0), id="pods yet to be made count nowhere"),
    ],
)
def test_counts(letters, spec, counts):
    status = plan_for(letters, **spec).status
    assert (status.desired, status.active, status.succeeded, status.failed) == (3, *counts)


def test_a_job_that_fits_nowhere_waits():
    assert plan_for("...", desired="").status.phase == "running"


def test_only_active_pods_leave_a_node_that_no_longer_fits():
    plan = plan_for("RSF", desired="", **CONTINUE)
    assert on(plan.evict) == "a"


@pytest.mark.parametrize(("letters", "ending"), [("SSS", "Complete"), ("SSF", "Failed")])
def test_an_ending_is_dated_and_follows_other_conditions(letters, ending):
    status = plan_for(letters, **was("running", conditions=[{"type": "Audited"}])).status
    other, last = status.conditions
    assert (other.type, last.type, last.reason, last.status) == ("Audited", ending, ending, "True")
    assert status.completion_time == last.last_probe_time == last.last_transition_time == NOW
    assert status.start_time == ago(60)


def test_a_completed_job_runs_again_once_its_policy_is_never():
    assert is_over(job(**ended()))
    assert not is_over(job(**ended(), **NEVER))
    status = plan_for("SS.", **ended(), **NEVER).status
    assert (status.phase, status.completion_time, status.conditions) == ("running", None, ())


@pytest.mark.parametrize(
    ("letters", "policy", "status", "seconds"),
    [
        pytest.param("R..", {}, {}, None, id="no timer by default"),
        pytest.param("R..", {"activeDeadlineSeconds": 90}, {}, 90, id="from now at first"),
        pytest.param("R..", {"activeDeadlineSeconds": 90}, was("running"), 30, id="on each pass"),
        pytest.param("R..", {"activeDeadlineSeconds": 2**63 - 1}, {}, 86_400, id="a day at most"),
        pytest.param("SSS", {"ttlSecondsAfterFinished": 5}, {}, 6, id="TTL after success"),
        pytest.param("F..", {"ttlSecondsAfterFinished": 0}, {}, 1, id="TTL after failure"),
    ],
)
def test_timers(letters, policy, status, seconds):
    again = plan_for(letters, completionPolicy=policy, **status).again
    assert again == (seconds and timedelta(seconds=seconds))


@pytest.mark.parametrize(
    ("ttl", "options", "expired", "again", "stop"),
    [
        pytest.param(None, ended(), False, None, "", id="stays without a TTL"),
        pytest.param(30, ended(), False, 20, "", id="waits out its TTL"),
        pytest.param(10, ended(), True, None, "", id="expires"),
        pytest.param(0, ended() | {"deleted": True}, False, None, "", id="is deleted only once"),
        pytest.param(None, ended("Failed"), False, None, "ab", id="a failed job stops stragglers"),
    ],
)
def test_winding_down(ttl, options, expired, again, stop):
    subject = job(completionPolicy={"ttlSecondsAfterFinished": ttl}, **options)
    plan = wind_down(subject, pods_of(subject, "RXS"), NOW)
    assert (plan.expired, on(plan.stop)) == (expired, stop)
    assert plan.again == (again and timedelta(seconds=again))


@pytest.mark.parametrize(
    ("limit", "desired", "expected"),
    [(None, 10, 2**31 - 1), (4, 10, 4), ("25%", 10, 3), ("1%", 1, 1), ("0%", 9, 0), ("200%", 2, 4)],
)
def test_parallelism(limit, desired, expected):
    assert parallelism(job(parallelism=limit), desired) == expected


@pytest.mark.parametrize(
    ("room", "in_doubt", "refused", "expected"),
    [
        pytest.param(2, "", {}, "ab", id="in name order, up to the limit"),
        pytest.param(-1, "", {}, "", id="nothing when over the limit"),
        pytest.param(2, "c", {}, "ca", id="a create in doubt keeps its place"),
        pytest.param(2, "z", {}, "a", id="even on a node that no longer fits"),
        pytest.param(9, "", {"a": ago(1), "b": ago(2)}, "cba", id="refused nodes take turns last"),
    ],
)
def test_nodes_to_start(room, in_doubt, refused, expected):
    plan = Plan(BroadcastJobStatus(), vacant=set("abc"), room=room)
    assert "".join(nodes_to_start(plan, set(in_doubt), refused)) == expected


@pytest.mark.parametrize(
    ("letters", "desired", "before", "grave"),
    [
        pytest.param("SR.", "abc", was("running"), False, id="progress"),
        pytest.param("SSS", "abc", was("running"), True, id="completing"),
        pytest.param("SR.", "ac", was("running"), True, id="deleting a pod"),
        pytest.param("RR.", "abc", was("running", succeeded=1), True, id="taking back a result"),
    ],
)
def test_which_plans_need_a_live_list(letters, desired, before, grave):
    assert plan_for(letters, desired, **before).needs_live_read(job(**before).status) is grave


def foreign(on_node):
    made = pod(on_node)
    made.metadata.name = "sweep-x7k2p"
    return Member(on_node, "active", made)


@pytest.mark.parametrize(
    ("extra", "limit", "reasons"),
    [
        pytest.param([Member("b", "active")], 2, [], id="our own pod, not yet cached"),
        pytest.param([Member("b", "active")], 1, ["TooManyActivePods"], id="over the limit"),
        pytest.param([foreign("b")], 2, ["ForeignPods"], id="another controller's pod"),
        pytest.param(
            [foreign("a")], 2, ["ForeignPods", "DuplicatePodCreatedOnSameNode"], id="beside ours"
        ),
    ],
)
def test_concerns(extra, limit, reasons):
    subject = job(parallelism=limit)
    pods = [*pods_of(subject, "R.."), *extra]
    plan = decide(subject, pods, set("abc"), NOW)
    assert [notice.reason for notice in concerns(subject, pods, plan)] == reasons
