from datetime import UTC, datetime

import pytest

from schedbus.control import Change, Trigger, diff
from schedbus.control.triggers import Memo
from schedbus.kinds import POD
from schedbus.model.events import Event
from schedbus.model.meta import ObjectMeta
from schedbus.model.pod import Pod


def event(version, colour, *, follows="", uid="u", how="updated", views=("v",), left=()):
    return Event(
        v=1,
        type=how,
        cluster="c",
        kind="pod",
        namespace="",
        name="p",
        uid=uid,
        resource_version=version,
        time=datetime.now(UTC),
        views=views,
        entered=(),
        left=left,
        object=Pod(ObjectMeta(labels={"colour": colour})),
        follows=follows,
    )


GONE = {"how": "deleted", "views": (), "left": ("v",)}


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        pytest.param(event("2", "red", follows="1"), [], id="a change that it does not care about"),
        pytest.param(event("2", "blue", follows="1"), [Change("p", "red", "blue")], id="a change"),
        pytest.param(
            event("3", "red", follows="2"),
            [Change("p", "red", "red", missed=True)],
            id="a reconcile may have seen the version that we missed",
        ),
        pytest.param(
            event("2", "red", uid="new"),
            [Change("p", "red", None), Change("p", None, "red")],
            id="a new UID is a delete and an add",
        ),
        pytest.param(
            event("2", "blue", follows="1", **GONE), [Change("p", "red", None)], id="gone"
        ),
        pytest.param(
            event("2", "red", follows="1", views=("other",), left=("v",)),
            [Change("p", "red", None)],
            id="leaving the view is going",
        ),
    ],
)
def test_what_follows_a_red_pod(second, expected):
    memo = Memo(Trigger(POD, lambda pod: pod.metadata.labels["colour"], None, "v"))
    assert memo.see(event("1", "red")) == [Change("p", None, "red")]
    assert memo.concerns(second)
    assert memo.see(second) == expected


def test_an_object_that_came_and_went_between_two_reads_is_a_change():
    memo = Memo(Trigger(POD, lambda pod: pod.metadata.labels["colour"], None, "v"))
    assert memo.see(event("2", "red", follows="1", **GONE)) == [Change("p", "red", None, True)]
    assert not memo.concerns(event("3", "red", views=("other",)))


def test_diff_names_each_field_that_differs():
    before = {"a": {"same": 1, "old": 2}, "list": [1]}
    after = {"a": {"same": 1}, "b": {"new": 3}, "list": [1, 2]}
    assert diff(before, after) == {"a.old": (2, None), "b.new": (None, 3), "list": ([1], [1, 2])}
