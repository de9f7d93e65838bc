import re
from pathlib import Path

import pytest

from schedbus.bus.storage import Storage
from schedbus.kinds import BUILTIN
from schedbus.model.errors import InputError
from schedbus.runtime.settings import Settings

MI = 2**20
SCALING = Path(__file__).parents[3] / "docs" / "scaling.md"


def limits(text):
    return Storage(max_bytes=Settings.load({"stream_max_bytes": text}).stream_max_bytes)


@pytest.mark.parametrize(
    ("text", "pod", "node"),
    [("16Mi", 16 * MI, 16 * MI), ("pod = 1G, 16Mi", 10**9, 16 * MI), ("pod=1Mi", MI, None)],
)
def test_a_kind_has_its_own_limit_or_the_common_one(text, pod, node):
    assert (limits(text).max_bytes("pod"), limits(text).max_bytes("node")) == (pod, node)


@pytest.mark.parametrize("text", ["16MB", "16m", "-1", "pod=", "1Mi,2Mi", "pod=1Mi,pod=2Mi"])
def test_a_wrong_limit_is_refused(text):
    with pytest.raises(InputError, match="--stream-max-bytes"):
        limits(text)


def test_a_limit_for_a_mistyped_kind_is_refused():
    with pytest.raises(InputError, match="--stream-max-bytes: 'pods' is not a kind"):
        Storage(["widget"], [("widget", MI), ("node", MI), ("pods", MI)])


def test_only_watched_kinds_go_ahead():
    assert [Storage(BUILTIN).ahead_of(kind) for kind in ("pod", "node", "nrt")] == [
        [],
        ["pod"],
        ["pod", "node"],
    ]
    assert Storage(["node", "nrt"]).ahead_of("nrt") == ["node"]


def test_the_docs_count_the_streams():
    assert re.findall(r"`--kinds all` needs (\d+)", SCALING.read_text()) == [str(len(BUILTIN))]
