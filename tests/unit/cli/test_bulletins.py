"""What `up` says as the cluster's state changes."""

import pytest

from schedbus.model.status import FailingKey, KindStatus, QueueStatus, Replica, Status
from schedbus_cli.bulletins import changes, is_syncing, overview

REFUSED = "GET /api/v1/nodes: 403 Forbidden"


def status(state="synced", problem=None, failing=None):
    unknown = dict.fromkeys(("lag", "confirmed_at", "watcher", "cache"))
    keys = [FailingKey(key="a/b", attempts=1, error=failing, retry_at=None)] if failing else []
    problems = {"node": problem} if problem else {}
    return Status(
        cluster="default",
        ready=state == "synced",
        kinds=[KindStatus(kind="node", state=state, objects=0, **unknown)],
        replicas=[Replica(v=1, id="w", service="watcher", problems=problems)],
        queues=[QueueStatus(controller="podgroup", ready=0, running=0, delayed=0, failing=keys)],
        problems=[],
        as_of=None,
        stale=False,
    )


@pytest.mark.parametrize(
    ("before", "after", "lines"),
    [
        pytest.param(status(), status(), [], id="no news"),
        pytest.param(status(), status("stale"), ["node is stale"], id="a kind goes stale"),
        pytest.param(status(), status(problem="\x1b[2J"), [r"watcher node: \x1b[2J"], id="as text"),
        pytest.param(status(problem="a"), status(problem="b"), [], id="a trouble is told once"),
        pytest.param(status(problem="a"), status(), ["watcher node: recovered"], id="it ends"),
        pytest.param(
            status(), status("forbidden", REFUSED), ["node is forbidden"], id="not told twice over"
        ),
        pytest.param(
            status(), status(failing="403"), ["queue podgroup: a/b: 403"], id="a write is refused"
        ),
        pytest.param(
            status("forbidden", REFUSED),
            status("synced", REFUSED),
            ["node is synced"],
            id="granted",
        ),
    ],
)
def test_changes(before, after, lines):
    assert changes(before, after) == lines


def test_forbidden_nodes_end_the_wait_and_are_explained():
    assert is_syncing(status("syncing"))
    assert not is_syncing(status("forbidden", REFUSED))
    assert "NOT READY: queries fail" in overview(status("forbidden", REFUSED))


def test_one_cause_gets_one_line():
    away = status(problem="away")
    away.replicas[0].problems["pod"] = "away"
    assert changes(status(), away) == ["watcher node, pod: away"]
