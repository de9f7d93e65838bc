"""The judge of answers must object to wrong ones, or the suite would prove nothing."""

from datetime import UTC, datetime

import pytest

from tests.faults.history import History
from tests.support import objects


def pod(name):
    return objects.pod(name, node="n", cpu="1", memory="1k") | {"status": {"phase": "Running"}}


def answer(as_of, names, count=None):
    count = len(names) if count is None else count
    request = {"cpu": 1000, "memory": 1000}
    node = {
        "name": "n",
        "allocatable": {"cpu": 8000},
        "requested": {"cpu": 1000 * count, "memory": 1000 * count, "pods": count},
        "pods": [{"name": name, "request": request, "counted": True} for name in names],
    }
    return {"asOf": datetime.fromtimestamp(as_of, UTC).isoformat(), "stale": False, "items": [node]}


@pytest.mark.parametrize(
    ("given", "objection"),
    [
        pytest.param(answer(5, "a"), None, id="old, and says so"),
        pytest.param(answer(5, "b"), None, id="newer than it says"),
        pytest.param(answer(20.5, "ab"), None, id="as of a delete in flight"),
        pytest.param(answer(12, "a"), "missing", id="lacks a pod"),
        pytest.param(answer(22, "ab"), "ghost", id="has a deleted pod"),
        pytest.param(answer(22, "b", count=2), "n has", id="counts a pod twice"),
        pytest.param(answer(22, "b") | {"items": []}, "missing", id="lacks a node"),
        pytest.param(answer(22, "b") | {"stale": True}, "not refused", id="stale"),
    ],
)
def test_an_answer_is_judged_as_of_its_time(given, objection):
    history = History()
    for began, names in ((0, "a"), (10, "ab"), (20, "b")):
        history.record(began, began + 1, map(pod, names), [objects.node("n")], [])
    found = history.objections("nodes", given, arrived=30)
    assert objection in found[0] if objection else not found
