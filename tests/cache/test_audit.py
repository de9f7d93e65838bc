import pytest

from schedbus.model.audit import Audit


@pytest.mark.parametrize(
    ("markers", "expected"),
    [
        pytest.param([(5, True, 0)], "confirmed", id="a match confirms, gaps or not"),
        pytest.param([(1, False, 0)], "unsure", id="the first marker cannot convict"),
        pytest.param([(1, True, 0), (2, False, 1)], "wrong", id="no gap since the last marker"),
        pytest.param([(1, False, 0), (3, False, 9)], "unsure", id="a gap may explain it"),
        pytest.param([(1, False, 0), (3, False, 11)], "wrong", id="but not for ever"),
        pytest.param([(1, False, 0), (3, True, 5), (5, False, 11)], "unsure", id="a match resets"),
    ],
)
def test_judge(markers, expected):
    audit = Audit(0, patience=10)
    for sequence, matches, now in markers:
        audit.read(sequence)
        verdict = audit.judge(matches, now)
    assert verdict == expected
