"""Runs long computations beside the event loop without starving it.

A plain thread is not enough. Each time the loop let go of the interpreter, for a socket or for
numpy, it would wait 5 ms to get it back. So the work pauses now and then until the loop has had
a whole turn.
"""

import asyncio
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Generic, TypeVar

from schedbus.model.errors import NotReadyError

T = TypeVar("T")
Pause = Callable[[], None]

MAX_JOBS = 32
_THREADS = 4


@dataclass
class _Job(Generic[T]):
    task: asyncio.Task[T]
    askers: int = 0


class SlowLane(Generic[T]):
    def __init__(self) -> None:
        self._jobs: dict[Hashable, _Job[T]] = {}
        self._threads = ThreadPoolExecutor(_THREADS, "slow-lane")

    async def run(self, key: Hashable, work: Callable[[Pause], T]) -> T:
        """Callers with one key share a result: a client that waits long asks again.

        The work ends at its next pause once nobody waits for it.
        """
        if key not in self._jobs:
            if len(self._jobs) >= MAX_JOBS:
                raise NotReadyError(f"busy with {MAX_JOBS} long estimates: ask again later")
            self._jobs[key] = _Job(asyncio.create_task(self._in_turns(work)))
        job = self._jobs[key]
        job.askers += 1
        try:
            return await asyncio.shield(job.task)
        finally:
            job.askers -= 1
            if not job.askers:
                self._jobs.pop(key).task.cancel()

    async def _in_turns(self, work: Callable[[Pause], T]) -> T:
        loop = asyncio.get_running_loop()
        turn, abandoned = threading.Semaphore(0), threading.Event()

        def pause() -> None:
            loop.call_soon_threadsafe(turn.release)
            turn.acquire()
            if abandoned.is_set():
                raise CancelledError

        try:
            return await loop.run_in_executor(self._threads, work, pause)
        finally:
            abandoned.set()
            turn.release()
