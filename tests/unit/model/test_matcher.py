import random

import pytest

from schedbus.model import matcher
from schedbus.model.errors import InputError
from schedbus.model.labels import parse_selector, satisfies, selects
from schedbus.model.matcher import Matcher

FORMS = ("{k}", "!{k}", "{k}={v}", "{k}!={v}", "{k} in ({v},{w})", "{k} notin ({v},{w})")


def test_it_agrees_with_selects():
    rng, verdicts = random.Random(1), set()
    for _ in range(3000):
        forms = rng.choices((*FORMS, "{k}>{v}", "{k}<{v}"), k=rng.randrange(5))
        clauses = [
            form.format(k=rng.choice("ab"), v=rng.randrange(4), w=rng.randrange(4))
            for form in forms
        ]
        selector = parse_selector(",".join(clauses))
        labels = {key: rng.choice([*"0123x", ""]) for key in rng.sample("abc", rng.randrange(4))}
        verdicts.add(verdict := selects(selector, labels))
        assert Matcher(selector)(labels) == verdict, (clauses, labels)
    assert verdicts == {True, False}


@pytest.mark.parametrize("form", ["!k{n}", "a!={n}", "a>{n}", "a"])
def test_a_long_selector_costs_no_more_for_each_object(form, monkeypatch):
    matches = Matcher(parse_selector(",".join(form.format(n=n) for n in range(2000))))
    checked = []
    monkeypatch.setattr(matcher, "satisfies", lambda *both: checked.append(1) or satisfies(*both))
    assert matches({"a": "5000"})
    assert len(checked) <= 1


@pytest.mark.parametrize("text", ["a,", ",a", "a,,b", "a in (b", "a in (b,", "a),b", "("])
def test_a_stray_comma_or_parenthesis_is_refused(text):
    with pytest.raises(InputError, match="label selector"):
        parse_selector(text)
