"""Keeps a service's tasks running, and knows which of them are failing or stuck."""

import asyncio
import os
import random
import secrets
import socket
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import NoReturn

import structlog

from schedbus.model.errors import InputError, SchedbusError, describe

log = structlog.get_logger()

STUCK_SECONDS = 120.0
_FIRST_PAUSE = 0.05
_LONGEST_PAUSE = 3.0
_CALM_SECONDS = 10.0
_REPEAT_SECONDS = 30.0


@dataclass
class TaskHealth:
    """One task's vital signs."""

    name: str
    problem: str = ""
    beat_at: float = field(default_factory=time.monotonic)
    _failures: int = 0
    _retried_at: float = 0.0
    _logged_at: float = 0.0

    def beat(self) -> None:
        """The task is not stuck, though it may be waiting for something that is away."""
        self.beat_at = time.monotonic()

    def ok(self) -> None:
        self.beat()
        if self.problem:
            log.info("recovered", task=self.name)
            self.problem = ""

    def report(self, error: Exception) -> None:
        """Show a failure until `ok`. A run of equal failures is logged now and then."""
        self.beat()
        problem = describe(error)
        if problem != self.problem or self.beat_at > self._logged_at + _REPEAT_SECONDS:
            self._logged_at = self.beat_at
            if isinstance(error, SchedbusError):
                log.warning("failed, and will keep trying", task=self.name, error=problem)
            else:
                log.error("crashed, and will restart", task=self.name, exc_info=error)
        self.problem = problem

    async def back_off(self, error: Exception) -> None:
        """Report a failure and pause: longer after each, and at least as long as a server asks."""
        self.report(error)
        if self.beat_at > self._retried_at + _CALM_SECONDS:
            self._failures = 0
        pause = min(_FIRST_PAUSE * 2 ** min(self._failures, 10), _LONGEST_PAUSE)
        self._failures += 1
        asked = min(getattr(error, "retry_after", 0), STUCK_SECONDS / 2)
        await asyncio.sleep(max(pause * random.uniform(0.75, 1), asked))
        self._retried_at = time.monotonic()


class Health:
    """The tasks of one process."""

    def __init__(self, stuck_after: float = STUCK_SECONDS) -> None:
        self._stuck_after = stuck_after
        self.replica = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"
        self.ready: dict[str, Callable[[], bool]] = {}
        """By name, what must hold for this process to be of use."""
        self._tasks: dict[tuple[str, str], TaskHealth] = {}

    async def keep_running(
        self, cluster: str, name: str, task: Callable[[TaskHealth], Awaitable[object]]
    ) -> NoReturn:
        """Run a task again whenever it ends. Only a wrong setting ends the process."""
        task_health = self._tasks[cluster, name] = TaskHealth(name)
        try:
            with structlog.contextvars.bound_contextvars(cluster=cluster):
                while True:
                    try:
                        await task(task_health)
                    except InputError:
                        raise
                    except Exception as error:
                        await task_health.back_off(error)
        finally:
            del self._tasks[cluster, name]

    def problems(self, cluster: str | None = None) -> dict[str, str]:
        """Why each failing task fails: those of one cluster, or all under their full names."""
        return {
            name if cluster else f"{owner}: {name}": task_health.problem
            for (owner, name), task_health in self._tasks.items()
            if task_health.problem and cluster in (None, owner)
        }

    def failing(self) -> dict[tuple[str, ...], bool]:
        return {key: bool(task_health.problem) for key, task_health in self._tasks.items()}

    def awaited(self) -> list[str]:
        """What keeps this process from being ready. Holding no duty never does."""
        if not self.ready:
            return ["the service to start"]
        return [name for name, holds in self.ready.items() if not holds()]

    def stuck(self) -> list[str]:
        limit = time.monotonic() - self._stuck_after
        return [
            ": ".join(key)
            for key, task_health in self._tasks.items()
            if task_health.beat_at < limit
        ]
