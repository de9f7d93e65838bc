import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schedbus.model.quantity import (
    MOST,
    NANO,
    QuantityError,
    amounts,
    format_amount,
    format_nanos,
    nanos,
    readable_amounts,
)


@pytest.mark.parametrize(
    ("quantity", "expected"),
    [
        ("5", 5 * NANO),
        ("5.", 5 * NANO),
        (".5", NANO // 2),
        ("+5", 5 * NANO),
        ("-1.5", -1_500_000_000),
        ("3n", 3),
        ("3u", 3_000),
        ("500m", NANO // 2),
        ("2k", 2_000 * NANO),
        ("1M", 10**6 * NANO),
        ("1E", 10**18 * NANO),
        ("1Ki", 1024 * NANO),
        ("1.5Gi", 1536 * 2**20 * NANO),
        ("0.1Gi", 107_374_182_400_000_000),
        ("1e3", 1000 * NANO),
        ("1E-3", 10**6),
        ("12e+1", 120 * NANO),
        (2, 2 * NANO),
        (0.1, NANO // 10),
        (1e-07, 100),
        pytest.param("0.1n", 1, id="rounds up past the ninth decimal"),
        pytest.param("-0.1n", -1, id="rounds away from zero"),
        pytest.param("9Ei", (2**63 - 1) * NANO, id="binary forms are capped"),
        pytest.param("9007199254740993", (2**53 + 1) * NANO, id="exact beyond a double"),
    ],
)
def test_reading(quantity, expected):
    assert nanos(quantity) == expected


@pytest.mark.parametrize(
    "text",
    ["", ".", "m", "1K", "1ki", "1GB", "1 Gi", "1e", "1e1.5", "1e3m", "--1", "1,5", "0x10", True],
)
def test_what_is_not_a_quantity(text):
    with pytest.raises(QuantityError, match="is not a quantity such as"):
        nanos(text)


@pytest.mark.parametrize("text", ["10E", "1e402", "1e1002", "1e999999999", "9" * 99])
def test_an_enormous_number_saturates(text):
    assert amounts({"cpu": text, "memory": f"-{text}"}) == {"cpu": MOST, "memory": -MOST}


def test_very_long_text_is_refused_with_a_short_message():
    with pytest.raises(QuantityError) as raised:
        nanos("9" * 5000)
    assert len(str(raised.value)) < 100


def test_amounts_round_up_to_millicores_and_units():
    assert amounts({"cpu": "100u", "memory": "0.1Gi"}) == {"cpu": 1, "memory": 107_374_183}


def test_readable_amounts_keep_the_good_beside_the_bad():
    assert readable_amounts({"cpu": "2", "memory": "lots", "pods": ""}) == {"cpu": 2000}


@pytest.mark.parametrize(
    ("quantity", "binary", "expected"),
    [
        ("1.5Gi", True, "1536Mi"),
        ("1024Mi", True, "1Gi"),
        ("1025", True, "1025"),
        pytest.param("1000", True, "1k", id="under 1024 prints as decimal"),
        pytest.param("1024.5", True, "1024500m", id="a fraction prints as decimal"),
        ("1.5", False, "1500m"),
        ("2000", False, "2k"),
        ("-0.25", False, "-250m"),
        ("0Gi", True, "0"),
    ],
)
def test_writing(quantity, binary, expected):
    assert format_nanos(nanos(quantity), binary=binary) == expected


@settings(derandomize=True, database=None, deadline=None)
@given(st.sampled_from(["cpu", "memory", "example.com/gpu"]), st.integers(0, 2**63 - 1))
def test_a_written_amount_reads_back(resource, amount):
    assert amounts({resource: format_amount(resource, amount)}) == {resource: amount}
