"""The parts that creating many pods rests on: expectations, slow start, and reading a failure."""

import asyncio
import json
import math
from datetime import timedelta

import pytest

from schedbus.control.expectations import CACHE_PATIENCE, REQUEST_LIFETIME, Child, Expectations
from schedbus.control.slow_start import batches, slow_start
from schedbus.kube import ApiError, UnreachableError
from schedbus.model.errors import UnavailableError
from schedbus_reconciler.broadcastjob.ledger import Ledger
from schedbus_reconciler.broadcastjob.starter import explain
from tests.broadcastjob.values import NOW, ago


@pytest.mark.parametrize(
    ("expected", "complete"),
    [
        pytest.param(Expectations("7"), True, id="nothing is open"),
        pytest.param(Expectations(), False, id="the record was lost"),
        pytest.param(Expectations("6"), False, id="or is from an earlier pass"),
        pytest.param(Expectations("7", in_doubt={"a": NOW}), False, id="a create had no answer"),
        pytest.param(Expectations("7", unseen={"u": Child("a", ago(1))}), True, id="a short lag"),
        pytest.param(
            Expectations("7", unseen={"u": Child("a", NOW - CACHE_PATIENCE)}), False, id="too long"
        ),
    ],
)
def test_when_the_cache_can_be_trusted(expected, complete):
    assert expected.complete("7", NOW) is complete


def test_a_child_is_expected_until_the_cache_has_its_uid():
    expected = Expectations()
    expected.doubt("a", NOW)
    expected.confirm("a", "new", NOW)
    expected.clear_seen({"old"})
    assert expected == Expectations(unseen={"new": Child("a", NOW)})
    assert expected.next_expiry() == NOW + CACHE_PATIENCE
    expected.clear_seen({"new"})
    assert expected.next_expiry() is None


def test_intents_go_into_a_copy():
    expected = Expectations(in_doubt={"a": ago(5)})
    assert expected.intending(["b"], NOW).in_doubt == {"a": ago(5), "b": NOW}
    assert expected.in_doubt == {"a": ago(5)}


def test_a_live_list_settles_all_but_the_creates_that_may_still_land():
    last_chance = NOW - REQUEST_LIFETIME + timedelta(seconds=1)
    expected = Expectations(
        in_doubt={"landed": NOW, "flying": last_chance, "expired": NOW - REQUEST_LIFETIME},
        unseen={"vanished": Child("x", NOW)},
    )
    expected.reset({"u1": "landed", "u2": "cached"}, {"u2"}, NOW)
    assert expected.in_doubt == {"flying": last_chance}
    assert expected.unseen == {"u1": Child("landed", NOW)}


@pytest.mark.parametrize(
    ("pods", "elapsed", "left"),
    [
        pytest.param(0, 0, None, id="no pods, no rest"),
        pytest.param(1000, 0.1, 0.15, id="in proportion to the pods"),
        pytest.param(1000, 0.3, None, id="over"),
        pytest.param(50_000, 0, 1, id="a second at most"),
        pytest.param(1000, -3600, None, id="whatever another replica's clock says"),
    ],
)
def test_a_job_rests_between_passes(pods, elapsed, left):
    ledger = Ledger("uid")
    ledger.rest(pods, ago(elapsed))
    assert ledger.rest_left(NOW) == (left and timedelta(seconds=left))


@pytest.mark.parametrize(
    ("count", "sizes"),
    [(0, []), (10, [1, 2, 4, 3]), (200, [1, 2, 4, 8, 16, 32, 64, 64, 9])],
)
def test_batches_double_up_to_a_cap(count, sizes):
    assert [len(batch) for batch in batches(count)] == sizes


@pytest.mark.parametrize(
    ("failing", "until", "tried"),
    [
        pytest.param(None, math.inf, 10, id="runs to the end"),
        pytest.param(0, math.inf, 1, id="one doomed write spares the rest"),
        pytest.param(3, math.inf, 7, id="a failure lets its batch finish"),
        pytest.param(None, 0, 1, id="stops when time is up, but makes progress"),
    ],
)
async def test_slow_start(failing, until, tried):
    ended = []

    async def write(item):
        await asyncio.sleep(0)
        ended.append(item)
        if item == failing:
            raise UnavailableError("refused")

    progress = await slow_start(range(10), write, until=until)
    assert ended == list(range(tried))
    assert list(progress.untried) == list(range(tried, 10))
    assert (progress.error is None) == (failing is None)


async def test_slow_start_does_not_swallow_a_bug():
    async def write(item):
        raise KeyError(item)

    with pytest.raises(KeyError):
        await slow_start([1], write, until=math.inf)


def answer(status, message, *fields):
    details = {"causes": [{"field": each} for each in fields]}
    return ApiError("POST", json.dumps({"message": message, "details": details}).encode(), status)


@pytest.mark.parametrize(
    ("error", "certain", "ending"),
    [
        (answer(403, "exceeded quota: compute"), True, "exceeded quota: compute"),
        (answer(429, "slow down"), True, "429 Too Many Requests"),
        (answer(504, "timed out"), False, "504 Gateway Timeout"),
        (UnreachableError("reset"), False, "reset"),
        (UnreachableError("no connection", refused=True), True, "no connection"),
        (answer(422, "hunter2", "spec.volumes[0].name"), True, "template.spec.volumes[0].name"),
        (answer(400, 'admission webhook "w" denied the request: hunter2'), True, "the request"),
        (answer(403, "hunter2 is weak"), True, "403 Forbidden"),
        (
            answer(422, 'admission webhook "w" denied the request: hunter2', "spec.hostPID"),
            True,
            '"w" denied the request: spec.hostPID',
        ),
        (answer(403, 'violates PodSecurity "baseline:v1": volume "hunter2"'), True, 'baseline:v1"'),
    ],
)
def test_a_failed_create_is_explained_without_quoting_the_pod(error, certain, ending):
    failure = explain(error)
    assert failure.certain is certain
    assert str(failure) == failure.notice.message
    assert str(failure).endswith(ending)
    assert "hunter2" not in str(failure)


def test_a_webhooks_own_words_are_kept_for_the_event():
    notice = explain(answer(403, 'admission webhook "w" denied the request: no latest tag')).notice
    assert notice.detail == ": no latest tag"


def test_a_refused_create_keeps_its_retry_after():
    assert explain(ApiError("POST", b'{"kind": "Status"}', 429, "30")).retry_after == 30
