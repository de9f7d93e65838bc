import pytest

from schedbus.model.audit import Audit, Place, discontinuity


@pytest.mark.parametrize(
    ("markers", "expected"),
    [
        pytest.param([(5, True, 0)], "confirmed", id="a match confirms, gaps or not"),
        pytest.param([(1, False, 0)], "unsure", id="the first marker cannot convict"),
        pytest.param([(99, False, 0)], "wrong", id="unless nothing follows it"),
        pytest.param([(1, True, 0), (2, False, 1)], "wrong", id="no gap since the last marker"),
        pytest.param([(1, False, 0), (3, False, 9)], "unsure", id="a gap may explain it"),
        pytest.param([(1, False, 0), (3, False, 11)], "wrong", id="but not for ever"),
        pytest.param([(1, False, 0), (3, True, 5), (5, False, 11)], "unsure", id="a match resets"),
    ],
)
def test_judge(markers, expected):
    audit = Audit(0)
    for sequence, matches, now in markers:
        audit.read(sequence)
        verdict = audit.judge(matches, now, patience=10, end=99)
    assert verdict == expected


@pytest.mark.parametrize(
    ("incarnation", "end", "expected"),
    [
        ("first", 2, None),
        ("first", 9, None),
        ("first", 1, "the stream went back"),
        ("new", 9, "the stream is a new one"),
    ],
)
def test_only_the_same_stream_is_resumed(incarnation, end, expected):
    assert discontinuity(Place("first", 2), incarnation, end) == expected
