"""Whatever text a parser is given, it returns a value or raises InputError, and does so quickly."""

import json
import math
from contextlib import suppress
from fractions import Fraction

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from schedbus.model.errors import InputError
from schedbus.model.labels import parse_selector, selects
from schedbus.model.nesting import KEPT_LEVELS, decode_pruned
from schedbus.model.quantity import MOST, NANO, amounts, format_amount, nanos, normalised

pytestmark = pytest.mark.long

fuzzed = settings(
    max_examples=5000,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

SCALES = {"n": Fraction(1, 10**9), "u": Fraction(1, 10**6), "m": Fraction(1, 1000), "": 1}
SCALES |= {unit: 1000**power for power, unit in enumerate("kMGTPE", 1)}
SCALES |= {f"{unit}i": 1024**power for power, unit in enumerate("KMGTPE", 1)}
SCALES |= {f"e{power}": Fraction(10) ** power for power in (-1002, -10, -1, 0, 18, 19, 402, 1002)}


def made_of(*pieces):
    """Text that is nearly right finds more than text that is random."""
    piece = st.sampled_from(pieces) | st.sampled_from(pieces) | st.text(max_size=2)
    return st.lists(piece, max_size=12).map("".join)


@fuzzed
@given(
    made_of(*"0019.+-eE ", "999", "0" * 120, "9" * 30, "Ki", "m", "٣") | st.floats() | st.integers()
)
@example("1e" + "9" * 90)
@example("1e-" + "9" * 90)
def test_any_quantity_is_refused_or_fits_in_64_bits(quantity):
    with suppress(InputError):
        read = amounts(dict.fromkeys(("cpu", "memory"), quantity))
        for name, amount in read.items():
            assert abs(amount) <= MOST
            assert amounts({name: format_amount(name, amount)}) == {name: amount}
        assert nanos(normalised(quantity)) == nanos(quantity)


@fuzzed
@given(
    st.from_regex(r"[+-]?[0-9]{1,30}(\.[0-9]{1,30})?", fullmatch=True),
    st.sampled_from(list(SCALES)),
)
def test_a_quantity_equals_exact_arithmetic(number, suffix):
    exact = Fraction(number) * SCALES[suffix] * NANO
    size = min(math.ceil(abs(exact)), MOST * NANO)
    assert nanos(number + suffix) == (size if exact > 0 else -size)


@fuzzed
@given(
    made_of(*"ab1,,()!=<> /.", "==", "!=", " in ", " notin ", "9" * 19),
    st.dictionaries(st.sampled_from("ab"), st.text("a19", max_size=25)),
)
@example("," * 16_000, {})
@example("a in (" + " " * 16_000, {})
def test_any_selector_is_refused_or_can_be_matched(text, labels):
    with suppress(InputError):
        assert selects(parse_selector(text), labels) in (True, False)


JSON = st.recursive(
    st.none() | st.integers() | st.text('"\\[]{}a', max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('"\\{', max_size=2), inner),
    max_leaves=10,
)


@settings(fuzzed, max_examples=300)
@given(JSON, JSON)
def test_pruning_changes_nothing_but_what_is_too_deep(before, after):
    text = f"[{json.dumps(before)},{'[' * 20_000}{']' * 20_000},{json.dumps(after)}]"
    kept = json.loads(f"{'[' * (KEPT_LEVELS - 1)}null{']' * (KEPT_LEVELS - 1)}")
    assert decode_pruned(json.loads, text.encode()) == [before, kept, after]
