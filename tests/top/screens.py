"""Nodes to show, and ways to read what `top` has drawn."""

from contextlib import asynccontextmanager

from schedbus import Client, NodeSummary
from schedbus_cli.top.app import Top
from schedbus_cli.top.feed import Feed
from schedbus_cli.top.fleet import Choice
from tests.support.waiting import eventually

GPU = "nvidia.com/gpu"


def summary(name, cpu=0, gpus=None, ready=True, **labels):
    """`cpu` is in percent, and `gpus` is how many of 4 are taken."""
    allocatable, requested = {"cpu": 100_000, "memory": 2**36, "pods": 110}, {"cpu": cpu * 1000}
    if gpus is not None:
        allocatable[GPU], requested[GPU] = 4, gpus
    facts = {"labels": labels, "ready": ready, "unschedulable": False, "taints": ()}
    return NodeSummary(name=name, allocatable=allocatable, requested=requested, **facts)


class Screen:
    def __init__(self, pilot):
        self.app, self.resize = pilot.app, pilot.resize_terminal
        self.press, self.click = pilot.press, pilot.click

    @property
    def lines(self):
        return [strip.text.rstrip() for strip in self.app.screen._compositor.render_strips()]

    def row(self, name):
        """The words of the first line that begins with this name."""
        rows = (line[1:].split() for line in self.lines)
        return next((words for words in rows if words[:1] == [name]), [])

    async def shows(self, *texts, without=()):
        def check():
            drawn = "\n".join(self.lines)
            assert all(text in drawn for text in texts), drawn
            assert not any(text in drawn for text in without), drawn

        await eventually(check)


@asynccontextmanager
async def top(settings, feed=Feed, **choice):
    async with (
        Client(settings, timeout=2) as client,
        Top(feed(client), Choice(**choice)).run_test(size=(80, 24)) as pilot,
    ):
        yield Screen(pilot)
