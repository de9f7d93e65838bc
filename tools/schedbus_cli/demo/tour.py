"""Runs steps in order, and lays out what they have to tell."""

import textwrap
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass, field

from schedbus.model.errors import SchedbusError, describe
from schedbus.model.events import Action, Outcome
from schedbus.store.connection import Store
from schedbus_cli import live
from schedbus_cli.foreground import say
from schedbus_cli.output import plain
from schedbus_sandbox.cluster import Sandbox
from schedbus_sandbox.errors import SandboxError

_WIDTH = 80
_MARGIN = "   "


@dataclass
class Tour:
    box: Sandbox
    store: Store
    heard: list[tuple[str, live.Live]] = field(default_factory=list)
    """Every message on the live subjects so far, with its subject."""

    def hear(self, subject: str, data: bytes) -> None:
        if message := live.decode(subject, data):
            self.heard.append((subject, message))

    def outcomes(self, key: str) -> list[Outcome]:
        return [each for _, each in self.heard if isinstance(each, Outcome) and each.key == key]

    def deed(self, key: str, verb: str, kind: str) -> tuple[Outcome, Action] | None:
        """The first reconcile of a key to report such an action."""
        for outcome in self.outcomes(key):
            for action in outcome.actions:
                if (action.verb, action.kind) == (verb, kind):
                    return outcome, action
        return None


Story = AsyncIterator[str]
"""Paragraphs of prose, each on one line, and tables."""
Step = Callable[[Tour], Story]


async def take_tour(box: Sandbox, steps: Mapping[str, Step]) -> None:
    """Ends at the first step that fails, with an error that names it."""
    bus = box.client.bus
    async with Store(box.settings) as store:
        tour = Tour(box, store)
        async with bus.subscription(bus.subjects.live(">"), tour.hear):
            await bus.flush()
            for number, (title, step) in enumerate(steps.items(), start=1):
                say(f"\n{number}. {title}")
                try:
                    async for part in step(tour):
                        say(lay_out(part))
                except SchedbusError as error:
                    raise SandboxError(f"step {number} failed: {describe(error)}") from None


def lay_out(part: str) -> str:
    if "\n" in part:
        return textwrap.indent(part, _MARGIN * 2)
    return textwrap.fill(
        plain(part),
        _WIDTH - 1,
        initial_indent=_MARGIN,
        subsequent_indent=_MARGIN,
        break_on_hyphens=False,
    )
