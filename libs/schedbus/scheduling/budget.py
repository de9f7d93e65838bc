"""A bound on the work of one estimate, counted in steps so that it needs no clock."""

import msgspec

from schedbus.model.errors import InputError

MAX_STEPS = 8_000_000
"""A step is about a microsecond."""


class OverBudgetError(InputError):
    """The estimate takes more steps than it was given."""


class Budget:
    def __init__(self, steps: int = MAX_STEPS) -> None:
        self._left = steps

    def spend(self, steps: int) -> None:
        """Call before the work, not after it."""
        self._left -= steps
        if self._left < 0:
            raise OverBudgetError(
                "the estimate takes too much work: select fewer nodes, or give fewer rules"
            )


def weight(rule: object) -> int:
    """The steps of checking a rule once, which grow with its text."""
    return 1 + len(msgspec.json.encode(rule)) // 100
