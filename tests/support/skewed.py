"""`python skewed.py SECONDS ARGUMENTS` is `schedbus ARGUMENTS` with a clock that far ahead."""

import runpy
import sys
from datetime import UTC, datetime, timedelta

from schedbus.runtime.clock import Clock


def restart_skewed(process, seconds):
    """Start a service's process again with a wrong clock. Its next start has the right one."""
    usual = process.command
    process.kill()
    process.command = [sys.executable, "-P", __file__, str(seconds), *usual[3:]]
    process.start()
    process.command = usual


if __name__ == "__main__":
    skew = timedelta(seconds=float(sys.argv.pop(1)))
    Clock.now = lambda _: datetime.now(UTC) + skew
    runpy.run_module("schedbus_cli", run_name="__main__")
