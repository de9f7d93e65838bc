import itertools

import pytest

from schedbus.bus.subjects import Subjects, token
from schedbus.model.errors import InputError


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        pytest.param("web-0", "web-0", id="a DNS label is itself"),
        pytest.param("ip-1.ec2.internal", "ip-1_ec2_internal", id="a dot becomes an underscore"),
        pytest.param("a_b", "a%5Fb", id="an underscore cannot pass for a dot"),
        pytest.param("* >", "%2A%20%3E", id="wildcards and spaces are text"),
        pytest.param(".sync", "%2Esync", id="no name is the marker's"),
        pytest.param("\u00e9", "%C3%A9", id="UTF-8 bytes"),
    ],
)
def test_token(name, expected):
    assert token(name) == expected


def test_different_names_have_different_tokens():
    names = [
        "".join(chars) for n in (1, 2, 3, 4) for chars in itertools.product("._%5Fa", repeat=n)
    ]
    assert len(set(map(token, names))) == len(names)


@pytest.mark.parametrize("name", ["", "a.b", "A", "a b", ">", "a" * 64])
def test_a_cluster_name_that_is_no_token_is_refused(name):
    with pytest.raises(InputError, match="--cluster-name"):
        Subjects(name)
