"""How an estimate is put into words, and what `--like` refuses."""

import pytest

from schedbus.client import Client
from schedbus.model.errors import InputError
from schedbus.model.estimates import Estimate, QuotaLimit
from schedbus.runtime.settings import Settings
from schedbus_cli.explain import explain, verdict
from tests.unit.workloads.samples import DEPLOYMENT, pod, read


def words(manifest=None, **fields):
    empty = {"request": {}, "nodes": {}, "limited_by": {}, "excluded": {}, "ignored": []}
    usual = {"replicas": 0, "exact": True, "as_of": None, "stale": False}
    return explain(read(manifest or pod()), Estimate(**empty | usual | fields))


@pytest.mark.parametrize(
    ("count", "wanted", "together", "text"),
    [
        (0, 3, False, "0 of the 3 wanted fit."),
        (1, 3, False, "1 of the 3 wanted fits."),
        (3, 3, False, "3 more pods fit: enough for the 3 wanted."),
        (1, None, False, "1 more pod fits."),
        (5, 0, False, "5 more pods fit."),
        (2, None, True, "2 whole sets fit."),
    ],
)
def test_the_verdict(count, wanted, together, text):
    assert verdict(count, wanted, together=together, exact=True) == text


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
