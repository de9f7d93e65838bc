"""How an estimate is put into words, and what `--like` refuses."""

import pytest

from schedbus.client import Client
from schedbus.model.errors import InputError
from schedbus.model.estimates import (
    AdmissionRefusal,
    Estimate,
    Preemption,
    QuotaLimit,
    Shortfall,
    Victim,
)
from schedbus.runtime.settings import Settings
from schedbus_cli.explain import explain
from schedbus_cli.verdict import headline, objection
from tests.unit.workloads.samples import DEPLOYMENT, pod, read


def answer(**fields):
    empty = {"request": {}, "nodes": {}, "limited_by": {}, "excluded": {}, "ignored": []}
    usual = {"replicas": 0, "exact": True, "as_of": None, "stale": False}
    return Estimate(**empty | usual | fields)


def words(manifest=None, **fields):
    return explain(read(manifest or pod()), answer(**fields))


PAIR = read([pod("a"), pod("b")], together=True)
SHORT = Shortfall(needed=5, pods=2, components={"pod/b": 2}, request={"cpu": 3000})


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({"replicas": 0, "wanted": 3}, "0 of the 3 wanted fit."),
        ({"replicas": 1, "wanted": 3}, "1 of the 3 wanted fits."),
        ({"replicas": 3, "wanted": 3}, "3 more pods fit: enough for the 3 wanted."),
        ({"replicas": 1}, "1 more pod fits."),
        ({"replicas": 5, "wanted": 0}, "5 more pods fit."),
        ({"replicas": 31, "ignored": ["a"]}, "At most 31 more pods fit (not modelled: a)."),
        ({"exact": False, "ignored": ["a"]}, "0 more pods fit (not exact; not modelled: a)."),
        ({"ignored": [*"abcde"]}, "0 more pods fit (not modelled: a; b; c, and 2 more)."),
        (
            {"replicas": 3, "wanted": 5, "fits": True, "minimum": 2},
            "3 of the 5 wanted fit, but it can start with its minimum of 2 pods.",
        ),
    ],
)
def test_the_first_line_for_pods(fields, text):
    assert words(**fields).splitlines()[0] == text


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({"replicas": 2, "wanted": 1}, "2 whole sets fit."),
        ({"replicas": 2, "wanted": 3}, "2 of the 3 wanted sets fit."),
        ({"wanted": 1, "shortfall": SHORT}, "0 whole sets fit: 2 pods short of the 5 needed."),
        (
            {"wanted": 1, "fits": True, "minimum": 3},
            "0 whole sets fit, but it can start with its minimum of 3 pods.",
        ),
    ],
)
def test_the_first_line_for_sets(fields, text):
    assert headline(PAIR, [answer(**fields)]) == text


def test_the_pods_that_are_left_out_are_named_with_what_they_ask():
    text = explain(PAIR, answer(wanted=1, shortfall=SHORT))
    assert "Left out: 2 x pod/b, asking in all for cpu 3." in text


@pytest.mark.parametrize(
    ("fields", "allowed", "why"),
    [
        ({"fits": True, "sure": True, "exact": False}, "", None),
        ({"fits": False, "shortfall": SHORT}, "inexact unmodelled", "it is 2 pods short"),
        ({"fits": True}, "unmodelled", "add --allow-inexact"),
        ({"fits": True}, "inexact", None),
        ({"fits": True, "sure": True, "ignored": ["a"]}, "inexact", "add --allow-unmodelled"),
        ({"fits": True, "sure": True, "ignored": ["a"]}, "unmodelled", None),
        ({"replicas": 9}, "inexact unmodelled", "gives no verdict"),
    ],
)
def test_what_passes_a_check(fields, allowed, why):
    flags = {f"allow_{each}": each in allowed for each in ("inexact", "unmodelled")}
    found = objection(answer(**fields), **flags)
    assert found.endswith(why) if why else found is None


def test_a_refusal_names_its_object():
    refusal = AdmissionRefusal(pods="pod/app", kind="LimitRange", name="a/b", reason="too large")
    assert "would refuse the pods (LimitRange a/b): too large." in words(refusal=refusal)


def test_preemption_names_its_victims_and_their_budgets():
    victim = Victim(namespace="a", name="b", node="n", priority=1, created=None, budget="a/pdb")
    text = words(with_preemption=3, preemption=Preemption(exact=False, victims=[victim]))
    assert "Up to 3 would fit if lower priorities gave way." in text
    assert (
        "LIKELY EVICTED  NODE  PRIORITY  BREAKS BUDGET\na/b             n     1         a/pdb"
        in text
    )
    assert "gave way" not in words(with_preemption=0, preemption=Preemption(exact=True, victims=[]))


def test_an_inexact_count_says_so_at_once_and_then_why():
    lines = words(replicas=2, exact=False, inexact=["the order matters"]).splitlines()
    assert (lines[0], lines[-1]) == (
        "2 more pods fit (not exact).",
        "Not exact: the order matters.",
    )


def test_a_workload_that_has_pods_is_not_said_to_lack_them():
    lines = words(DEPLOYMENT + "status: {replicas: 16, readyReplicas: 12}", wanted=16).splitlines()
    assert lines[0] == "0 more pods fit."
    assert lines[2].startswith("It wants 16 and has 12 ready.")
    assert words(DEPLOYMENT + "status: {replicas: 0}", wanted=16).startswith("0 of the 16 wanted")


def test_a_full_quota_is_not_blamed_for_a_pod_that_waits():
    full = {"quota": QuotaLimit(name="a/b", resource="pods", replicas=0, reason="0 of 1 left")}
    waiting = pod() | {"status": {"phase": "Pending"}}
    assert "the quota is not why it waits" in words(waiting, fit_on_nodes=1, **full)
    assert "why it waits" not in words(pod(), fit_on_nodes=1, **full)


def test_requests_read_as_they_were_written():
    request = {"cpu": 1500, "memory": 500 * 10**6, "ephemeral-storage": 2**30 + 1, "a/b": 1000}
    assert "a/b 1000, cpu 1500m, ephemeral-storage 1Gi, memory 500M." in words(request=request)


def test_nodes_that_are_not_listed_are_summed_up():
    text = words(nodes={"a": 1}, node_limits={"a": "cpu"}, limited_by={"cpu": 70, "pods": 30})
    assert "... and 99 more nodes" in text
    assert "NODES  LIMITED BY\n70     cpu\n30     pods" in text


def test_a_clusters_text_cannot_reach_the_terminal():
    odd = "\x1b[31m"
    text = words(request={odd: 1}, nodes={odd: 1}, excluded={odd: 1}, ignored=[odd], inexact=[odd])
    assert "\x1b" not in text
    assert text.count("\\x1b[31m") == 5


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("web", "'web' is not like pod/NAME"),
        ("pod/a/b", "is not like pod/NAME"),
        ("service/web", "pipe `kubectl get service/web -o yaml`"),
        ("job.batch.volcano.sh/train", "for another kind"),
    ],
)
async def test_a_reference_is_checked_before_any_call(reference, message, tmp_path):
    with pytest.raises(InputError, match=message):
        await Client(Settings(kubeconfig=str(tmp_path / "none"))).workload(like=[reference])
