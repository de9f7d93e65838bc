"""A kind from field paths keeps what it names, and nothing else."""

import msgspec
import pytest

from schedbus import InputError, Resource, custom_kind
from schedbus.kinds import Filters

WIDGETS = Resource("example.com/v1", "Widget", "widgets")
WIDGET = {
    "metadata": {"name": "w", "generation": 3, "annotations": {"a/b": "1", "secret": "2"}},
    "spec": {"class": "x", "max-size": 2, "token": "3", "parts": [{"size": 1, "env": "4"}, {}]},
    "status": None,
    "key": "k",
}


def read(*keep, annotations=(), source=WIDGET):
    kind = custom_kind("widget", WIDGETS, keep=keep, annotations=annotations)
    return kind.read(msgspec.json.encode(source), Filters())


@pytest.mark.parametrize(
    ("keep", "expected"),
    [
        pytest.param([], {}, id="nothing but metadata"),
        pytest.param(["spec.parts[].size"], {"spec": {"parts": [{"size": 1}, {}]}}, id="a list"),
        pytest.param(["spec.class", "spec"], {"spec": WIDGET["spec"]}, id="the whole, named last"),
        pytest.param(["spec", "spec.class"], {"spec": WIDGET["spec"]}, id="the whole, named first"),
        pytest.param(["spec.max-size"], {"spec": {"max-size": 2}}, id="under its own name"),
        pytest.param(["status.phase"], {"status": None}, id="a null on the way"),
    ],
)
def test_what_is_published(keep, expected):
    published = msgspec.json.decode(msgspec.json.encode(read(*keep)))
    assert published == {"metadata": {"name": "w"}, **expected}


def test_attributes_are_pythonic_and_hide_none_of_ours():
    widget = read("spec.class", "spec.max-size", "key", "metadata.generation", annotations=["a/*"])
    assert (widget.spec.class_, widget.spec.max_size, widget.key_, widget.key) == ("x", 2, "k", "w")
    assert (widget.metadata.generation, widget.metadata.annotations) == (3, {"a/b": "1"})


def test_what_is_missing_can_still_be_read():
    widget = read("spec.parts[].size", "status.podIP", source={})
    assert (widget.spec.parts, widget.status.pod_ip) == ((), None)


@pytest.mark.parametrize(
    ("keep", "message"),
    [
        ("spec.size", "lists of text"),
        (["spec..size"], "not a path"),
        (["spec.parts[0]"], "not a path"),
        (["metadata"], "always kept"),
        (["metadata.managedFields"], "on offer"),
        (["spec.parts.size", "spec.parts[].size"], "two ways"),
    ],
)
def test_a_wrong_path_is_named(keep, message):
    with pytest.raises(InputError, match=message):
        custom_kind("widget", WIDGETS, keep=keep)


def test_secrets_are_refused():
    with pytest.raises(InputError, match="never go on the bus"):
        custom_kind("secret", Resource("v1", "Secret", "secrets"), keep=["data"])
