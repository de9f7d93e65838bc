"""Shows a person at a terminal that a long wait goes on, and for what."""

import sys
import time

from schedbus_cli.output import warn

_EVERY_SECONDS = 3.0


class Progress:
    def __init__(self) -> None:
        self._began = self._told = time.monotonic()

    def waiting(self, why: str) -> None:
        now = time.monotonic()
        if sys.stderr.isatty() and now >= self._told + _EVERY_SECONDS:
            self._told = now
            warn(f"Waiting, {now - self._began:.0f} s so far: {why}")
