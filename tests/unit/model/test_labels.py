import pytest

from schedbus.model.errors import InputError
from schedbus.model.labels import MAX_SELECTOR_LENGTH, parse_selector, satisfies, selects
from schedbus.model.meta import LabelSelector, Requirement

LABELS = {"zone": "a", "rank": "5", "example.com/empty": ""}


@pytest.mark.parametrize(
    ("key", "operator", "values", "expected"),
    [
        ("zone", "In", ("a", "b"), True),
        ("zone", "In", ("b",), False),
        ("zone", "NotIn", ("a",), False),
        ("zone", "NotIn", ("b",), True),
        ("example.com/empty", "Exists", (), True),
        ("zone", "DoesNotExist", (), False),
        ("rank", "Gt", ("4",), True),
        ("rank", "Gt", ("5",), False),
        ("rank", "Lt", ("10",), True),
        ("rank", "Lt", ("5",), False),
        ("zone", "Gt", ("-1",), False),
        ("absent", "In", ("",), False),
        ("absent", "NotIn", ("a",), True),
        ("absent", "Exists", (), False),
        ("absent", "DoesNotExist", (), True),
        ("absent", "Lt", ("9",), False),
    ],
)
def test_requirement(key, operator, values, expected):
    assert satisfies(Requirement(key, operator, values), LABELS) is expected


@pytest.mark.parametrize(
    "malformed",
    [
        Requirement("zone", "NotIn", ()),
        Requirement("zone", "Exists", ("a",)),
        Requirement("absent", "DoesNotExist", ("a",)),
        Requirement("rank", "Gt", ("1", "2")),
        Requirement("rank", "Gt", ("1.5",)),
        Requirement("rank", "Lt", (str(2**63),)),
        Requirement("zone", "in", ("a",)),
    ],
    ids=str,
)
def test_a_malformed_requirement_never_holds(malformed):
    assert not satisfies(malformed, LABELS)


def test_no_selector_matches_nothing_and_an_empty_one_everything():
    assert not selects(None, LABELS)
    assert selects(LabelSelector(), {})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", True),
        ("zone=a", True),
        (" zone == a , rank ", True),
        ("zone=a,rank=6", False),
        ("zone!=a", False),
        ("absent!=a", True),
        ("zone in (b, a),rank notin (1,2)", True),
        ("zone notin (a,b)", False),
        ("!absent", True),
        ("!zone", False),
        ("example.com/empty=", True),
        ("rank>4,rank<6", True),
    ],
)
def test_kubectl_syntax(text, expected):
    assert selects(parse_selector(text), LABELS) is expected


@pytest.mark.parametrize("text", ["=a", "a=b,", "a in b", "a in (b", "a>b", "a=b c", "a=*", "!a=b"])
def test_bad_syntax_is_refused(text):
    with pytest.raises(InputError, match=r"label selector: .* is not like"):
        parse_selector(text)


def test_length_is_limited():
    with pytest.raises(InputError, match=f"at most {MAX_SELECTOR_LENGTH}"):
        parse_selector("a," * MAX_SELECTOR_LENGTH)
