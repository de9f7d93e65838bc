import csv

import pytest

from schedbus_cli.pages import Table, as_csv, news

HEADER = ("NAME", "AGE", "STATE")


@pytest.mark.parametrize(
    ("cell", "read"),
    [
        ("=SUM(A1)", "'=SUM(A1)"),
        ("+1", "'+1"),
        ("-rf", "'-rf"),
        (" @x", "' @x"),
        ("\t=1", "\\t=1"),
        ('a,"b"', 'a,"b"'),
        (-5, "-5"),
        (None, ""),
    ],
)
def test_a_cell_stays_text(cell, read):
    text = as_csv(Table([cell, "B"], [[cell, 1]]), headers=True)
    assert list(csv.reader(text.splitlines())) == [[read, "B"], [read, "1"]]


@pytest.mark.parametrize(
    ("after", "lines"),
    [
        ([Table(HEADER, [("a", "9s", "up")])], []),
        ([Table(HEADER, [("a", "9s", "down")])], ["a 9s down"]),
        ([Table(HEADER, [("b", "0s", "up")])], ["b 0s up", "a (gone)"]),
        (["Nothing."], ["a (gone)", "Nothing."]),
        ([Table(("NAME", "GPU"), [("a", 1)])], ["NAME GPU a 1"]),
    ],
)
def test_news(after, lines):
    found = news([Table(HEADER, [("a", "1s", "up")])], after)
    assert [" ".join(each.split()) for each in found] == lines
