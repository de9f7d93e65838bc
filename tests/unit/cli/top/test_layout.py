"""What is shown, in which order, and how it fits."""

import pytest
from rich.cells import cell_len

from schedbus import Status
from schedbus.model.status import KindStatus
from schedbus_cli.top.banner import Link, judge
from schedbus_cli.top.fleet import FOLD_ABOVE, Choice, arrange
from schedbus_cli.top.table import Table, bar, gauge
from schedbus_cli.top.text import fit, wrapped
from tests.top.screens import GPU, summary

NODES = [
    summary("a", cpu=10, pool="x"),
    summary("b", cpu=90, gpus=1, pool="y"),
    summary("c", cpu=50, gpus=4, ready=False, pool="x"),
    summary("d"),
]


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        pytest.param({"sort": "cpu"}, "b c a d", id="the fullest first"),
        pytest.param(
            {"sort": GPU, "reverse": True}, "b c a d", id="having none is not being empty"
        ),
        pytest.param({"search": "B"}, "b", id="a name in any case"),
        pytest.param({"search": "ready"}, "a b d", id="ready is not notready"),
        pytest.param({"search": "pool in (x)"}, "a c", id="a selector"),
        pytest.param({"selector": "pool", "search": "pool!=x"}, "b", id="within -l"),
        pytest.param({"group_by": "pool", "sort": "cpu"}, "y b x c a <none> d", id="groups"),
        pytest.param({"group_by": "pool", "toggled": {"x"}}, "<none> d x y b", id="a folded group"),
    ],
)
def test_rows(choice, expected):
    assert [row.name for row in arrange(NODES, Choice(**choice)).rows] == expected.split()


def test_the_total_follows_the_filter_and_the_columns_do_not():
    fleet = arrange(NODES, Choice(search="pool!=x,pool!=y"))
    assert (fleet.total.nodes, fleet.total.allocatable["cpu"]) == (1, 100_000)
    assert GPU in fleet.resources


def test_a_large_cluster_starts_folded():
    nodes = [summary(f"n{number}", pool="x") for number in range(FOLD_ABOVE + 1)]
    assert [row.name for row in arrange(nodes, Choice(group_by="pool")).rows] == ["x"]


@pytest.mark.parametrize(
    ("requested", "expected"),
    [(0, "····"), (1, "■···"), (99, "■■■·"), (100, "■■■■"), (300, "■■■■")],
)
def test_a_bar_is_empty_or_full_only_when_the_node_is(requested, expected):
    assert bar(requested, 100, 4).plain == expected


def test_a_request_for_what_a_node_has_lost_stands_out():
    node = summary("a", gpus=2)
    node.allocatable[GPU] = 0
    assert gauge(node, GPU, 12).plain == "■■■■■■ over "


def test_a_large_total_loses_its_decimals_and_no_digit_that_matters():
    node = summary("a")
    node.allocatable["cpu"], node.requested["cpu"] = 320_000_000, 123_456_780
    assert gauge(node, "cpu", 25).plain == "■■···  38% 123456/320000 "


@pytest.mark.parametrize("width", [40, 79, 100, 159, 300])
def test_every_line_fits_and_80_columns_hold_the_gpus(width):
    wide = summary(
        "ip-10-0-0-1.eu-central-1.compute.internal" * 3, cpu=250, gpus=4, pool="日本語" * 9
    )
    wide.allocatable |= {"a.example/first": 1, "hugepages-2Mi": 2**30}
    choice = Choice(group_by="pool")
    table = Table.lay_out(arrange([wide, *NODES], choice), choice, width)
    lines = [table.header(), table.total(), *map(table.line, range(len(table.fleet.rows)))]
    [used] = {line.cell_len for line in lines}
    assert used <= width
    assert GPU in table.resources or width < 79


def test_text_is_cut_in_the_middle_and_made_harmless():
    assert fit("worker-pool-000123", 11) == "worke…00123"
    assert fit("a\x1b[2Jb", 10) == "a\\x1b[2Jb "
    assert max(map(cell_len, wrapped("語" * 50, 30))) <= 30


def status(**states):
    unknown = {"objects": 0, "lag": 0, "confirmed_at": None, "watcher": None, "cache": None}
    kinds = [KindStatus(kind=kind, state=state, **unknown) for kind, state in states.items()]
    nothing = {"replicas": [], "queues": [], "problems": [], "as_of": None}
    return Status(cluster="c", ready=False, stale=False, kinds=kinds, **nothing)


WELL = status(pod="synced", node="synced", nrt="absent")


@pytest.mark.parametrize(
    ("link", "word", "reason"),
    [
        (Link(False, "", None, False, None), "CONNECTING", ""),
        (Link(True, "", WELL, True, 0), "LIVE", ""),
        (Link(True, "", WELL, False, 0), "LOADING", ""),
        (Link(False, "", WELL, True, 0), "DISCONNECTED", "the connection to NATS was lost"),
        (Link(True, "no cache", WELL, True, 0), "NO ANSWER", "no cache"),
        (Link(True, "", status(pod="forbidden"), True, 0), "FORBIDDEN", "pod is forbidden"),
        (Link(True, "", status(pod="synced", nrt="syncing"), True, 0), "LIVE", "nrt is syncing"),
    ],
)
def test_the_banner_says_live_only_when_it_is(link, word, reason):
    assert (judge(link).word, judge(link).reason) == (word, reason)
