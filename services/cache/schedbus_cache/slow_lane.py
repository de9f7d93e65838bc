"""Runs long computations beside the event loop without starving it, or each other.

A plain thread is not enough. Each time the loop let go of the interpreter, for a socket or for
numpy, it would wait 5 ms to get it back. So one computation runs at a time, and it pauses now and
then until the loop has had a whole turn. The next turn goes to the one that has had the fewest,
so a cheap one finishes first.
"""

import asyncio
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from schedbus.model.errors import NotReadyError

T = TypeVar("T")
Pause = Callable[[], None]

MAX_JOBS = 32
_CHEAP_TURNS = 200
"""After this many turns each, jobs finish in order of age, rather than all of them late."""


@dataclass(eq=False)
class _Job(Generic[T]):
    question: Hashable
    work: Callable[[Pause], T]
    result: asyncio.Future[T]
    askers: int = 0
    turns: int = 0
    go: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(0))


class SlowLane(Generic[T]):
    def __init__(self) -> None:
        self._jobs: dict[Hashable, _Job[T]] = {}
        """The oldest first."""
        self._running: _Job[T] | None = None
        # One more, for a job that has been dropped and has yet to reach its pause.
        self._threads = ThreadPoolExecutor(MAX_JOBS + 1, "slow-lane")

    async def run(self, question: Hashable, state: Hashable, work: Callable[[Pause], T]) -> T:
        """Callers share a result if they ask one question of one state.

        The work ends at its next pause once nobody waits for it.
        """
        key = (question, state)
        if key not in self._jobs:
            self._make_room()
            self._jobs[key] = _Job(question, work, asyncio.get_running_loop().create_future())
            self._give_turn()
        job = self._jobs[key]
        job.askers += 1
        try:
            return await asyncio.shield(job.result)
        finally:
            job.askers -= 1
            if not job.askers:
                job.result.cancel()
                self._drop(job)

    def _make_room(self) -> None:
        """The newcomer may be cheap, and the job with the most turns has shown that it is not."""
        if len(self._jobs) >= MAX_JOBS:
            costliest = max(self._jobs.values(), key=lambda job: job.turns)
            self._end(costliest, NotReadyError(f"busy with {MAX_JOBS} long estimates: ask later"))

    def _give_turn(self) -> None:
        if self._running or not self._jobs:
            return
        # A client that waits long asks again. Its first job should not have to share with those.
        first = {job.question: job for job in reversed(self._jobs.values())}.values()
        waiting = [job for job in self._jobs.values() if job in first]
        job = self._running = min(waiting, key=lambda job: min(job.turns, _CHEAP_TURNS))
        job.turns += 1
        if job.turns == 1:
            self._threads.submit(self._compute, job, asyncio.get_running_loop())
        else:
            job.go.release()

    def _compute(self, job: _Job[T], loop: asyncio.AbstractEventLoop) -> None:
        """In the job's own thread."""

        def pause() -> None:
            loop.call_soon_threadsafe(self._end_turn, job)
            job.go.acquire()
            if job.result.done():
                raise CancelledError

        try:
            outcome: T | Exception = job.work(pause)
        except Exception as error:
            outcome = error
        if not job.result.done():
            loop.call_soon_threadsafe(self._end, job, outcome)

    def _end_turn(self, job: _Job[T]) -> None:
        if self._running is job:
            self._running = None
            self._give_turn()

    def _end(self, job: _Job[T], outcome: T | Exception) -> None:
        if job.result.done():
            return
        if isinstance(outcome, Exception):
            job.result.set_exception(outcome)
        else:
            job.result.set_result(outcome)
        self._drop(job)

    def _drop(self, job: _Job[T]) -> None:
        self._jobs = {key: other for key, other in self._jobs.items() if other is not job}
        job.go.release()
        self._end_turn(job)
