from schedbus import Cause, WaitingItem
from schedbus.model.waiting import CAUSE_CODES
from schedbus_cache.backlog import MOST_QUEUES, OTHER_QUEUES, by_cause_and_queue, changes


def item(code, message="", queue=""):
    where = {"kind": "Pod", "namespace": "ml", "name": "a", "queue": queue, "since": None}
    cause = Cause(code=code, message=message)
    return WaitingItem(pods=1, minimum=1, cause=cause, others=[], scheduler_says="", **where)


def test_a_cause_whose_numbers_move_is_no_news():
    before = {"same": item("resources", "3 free"), "moved": item("gated"), "gone": item("nodes")}
    now = {"same": item("resources", "2 free"), "moved": item("quota"), "new": item("gang")}
    found = [(each.previous, each.code) for each in changes("c", before, now)]
    assert found == [("gated", "quota"), ("nodes", "ended"), ("", "gang")]


def test_users_cannot_make_labels_without_end():
    groups = by_cause_and_queue([item("queue", queue=f"queue-{at}") for at in range(1000)])
    assert len(groups) == len(CAUSE_CODES) + MOST_QUEUES + 1
    assert len(groups["queue", OTHER_QUEUES]) == 1000 - MOST_QUEUES
