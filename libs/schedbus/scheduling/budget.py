"""A bound on the work of one estimate, counted in steps so that it needs no clock."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import msgspec

from schedbus.model.errors import InputError

MAX_STEPS = 8_000_000
"""A step is about a microsecond."""
_STEPS_TO_A_PAUSE = 2000


class OverBudgetError(InputError):
    """The estimate takes more steps than it was given."""


class Budget:
    def __init__(self, steps: int | None = None, pause: Callable[[], None] = lambda: None) -> None:
        """`pause` is called every so often. It may wait, or raise to end the work."""
        self._left = self._paused_at = MAX_STEPS if steps is None else steps
        self._steps, self._pause = self._left, pause

    @property
    def spent(self) -> int:
        return self._steps - self._left

    @contextmanager
    def part(self, steps: int) -> Iterator["Budget"]:
        """For one of many pieces of work, which may run out without ending the others."""
        part = Budget(min(steps, self._left), self._pause)
        try:
            yield part
        finally:
            self.spend(min(part.spent, part._steps + 1))

    def foresee(self, steps: int) -> None:
        """Hear that about so many steps lie ahead. A guess never refuses a question."""

    def spend(self, steps: int) -> None:
        """Call before the work, not after it."""
        self._left -= steps
        if self._left < 0:
            raise OverBudgetError(
                "the estimate takes too much work: select fewer nodes, or give fewer rules"
            )
        if self._paused_at - self._left >= _STEPS_TO_A_PAUSE:
            self._paused_at = self._left
            self._pause()


class FirstTry(Budget):
    """For work that starts over with a larger budget, and so had better give up early."""

    def foresee(self, steps: int) -> None:
        if steps > self._left:
            self.spend(steps)


def weight(rule: object) -> int:
    """The steps of checking a rule once, which grow with its text."""
    return 1 + len(msgspec.json.encode(rule)) // 100
