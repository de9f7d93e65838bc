"""Whatever is done to a manifest, it gives a query that the estimator takes, or an InputError."""

import contextlib
import copy
import json
import random

import msgspec
import pytest
import yaml

from schedbus.model.errors import InputError
from schedbus.model.estimates import EstimateQuery
from schedbus.scheduling.solve.estimate import estimate
from tests.support.clusters import cluster_of
from tests.support.objects import node
from tests.unit.workloads.catalogue import EXAMPLES
from tests.unit.workloads.samples import read

CLUSTER = cluster_of([node("a", labels={"pool": "a"})])
ODD = [
    *(None, True, -1, 0, 1.5, 2**31 - 1, 10**30, float("inf"), "", "x", "\ud800", "9" * 5000),
    *([], [None], [1], [[]], [{}], {}, {"x": 1}, {"name": {}}),
]
PIECES = [
    *(
        each.encode()
        for each in [
            "&a",
            "*a",
            "<<:",
            "!!str",
            "?",
            "|",
            ">",
            "---",
            "...",
            "{",
            "}",
            "[",
            "]",
            ",",
            ":",
            "-",
            "'",
            '"',
            "#",
            "%YAML",
        ]
    ),
    *(b"\n", b"\t", b"\r", b"\0", b"\xff", b"\xef\xbb\xbf", b"\\u", b"\\U00110000", b"0o8", b"1__"),
]
ROUNDS = [30, pytest.param(3000, marks=pytest.mark.long)]


def is_answered(content):
    try:
        query = msgspec.json.encode(read(content, together=True).query())
    except InputError:
        return False
    with contextlib.suppress(InputError):
        estimate(msgspec.json.decode(query, type=EstimateQuery), CLUSTER)
    return True


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.parametrize("rounds", ROUNDS)
@pytest.mark.parametrize("name", EXAMPLES)
def test_any_value_anywhere(name, rounds):
    chance, outcomes = random.Random(name), set()
    for _ in range(rounds):
        damaged = json.loads(json.dumps(EXAMPLES[name]))
        for holder, key in chance.sample(list(places(damaged)), chance.randint(0, 2)):
            holder[key] = copy.deepcopy(chance.choice(ODD))
        outcomes.add(is_answered(json.dumps(damaged)))
    assert outcomes == {True, False}


@pytest.mark.parametrize("rounds", ROUNDS)
@pytest.mark.parametrize("write", [json.dumps, yaml.safe_dump_all], ids=["JSON", "YAML"])
def test_any_bytes_anywhere(write, rounds):
    chance, outcomes = random.Random(0), set()
    files = [write(each).encode() for each in EXAMPLES.values()]
    for _ in range(10 * rounds):
        damaged = bytearray(chance.choice(files))
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(damaged))
            damaged[at : at + chance.choice([0, 0, 1, 8])] = chance.choice(PIECES)
        outcomes.add(is_answered(bytes(damaged)))
    assert outcomes == {True, False}
