"""Ask the kernel what is running."""

from pathlib import Path


def children(pid):
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    return {int(child) for task in tasks for child in task.read_text().split()}


def state(pid):
    """The one-letter state of a process, or None if there is none."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return None


def alive(pids):
    """Those that still run. A zombie has ended, and only waits to be collected."""
    return {pid for pid in pids if state(pid) not in (None, "Z", "X")}
