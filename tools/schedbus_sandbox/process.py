"""Child processes that never outlive us, however we end."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Self

from schedbus_sandbox.errors import SandboxError

# Asks the kernel for SIGKILL when the parent dies (PR_SET_PDEATHSIG), then becomes the program.
# It is a program of its own because `preexec_fn` can deadlock in a parent that has threads.
_TIE_TO_PARENT = """
import ctypes, os, signal, sys
ctypes.CDLL(None).prctl(1, signal.SIGKILL)
for ignored_under_nohup in (signal.SIGINT, signal.SIGHUP, signal.SIGQUIT):
    signal.signal(ignored_under_nohup, signal.SIG_DFL)
if os.getppid() == int(sys.argv[1]):
    try:
        os.execvp(sys.argv[2], sys.argv[2:])
    except OSError as error:
        sys.exit(f"cannot run {sys.argv[2]}: {error.strerror}")
"""

# The kernel's "parent" is the thread that forked, so all forks come from one that stays.
_forker = ThreadPoolExecutor(max_workers=1, thread_name_prefix="sandbox-forker")


def spawn(
    command: Sequence[str | Path],
    *,
    output: IO[bytes],
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
) -> subprocess.Popen[bytes]:
    """Start a command in a session of its own, so that Ctrl-C reaches us and we stop it in turn."""
    tied = [sys.executable, "-I", "-S", "-c", _TIE_TO_PARENT, str(os.getpid()), *map(str, command)]

    def fork() -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            tied,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            env=env,
            cwd=cwd,
            start_new_session=True,
        )

    return _forker.submit(fork).result()


class Process:
    """A command that can be started, stopped, killed, frozen and started again."""

    def __init__(
        self,
        name: str,
        command: Sequence[str | Path],
        *,
        log: Path,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.name = name
        self.command = list(command)
        self.log = log
        self.env = env
        self._child: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def running(self) -> bool:
        """Whether it is alive; a frozen process is."""
        return self._child is not None and self._child.poll() is None

    @property
    def pid(self) -> int:
        """The id of the latest run."""
        if self._child is None:
            raise SandboxError(f"{self.name} was never started")
        return self._child.pid

    @property
    def returncode(self) -> int | None:
        return None if self._child is None else self._child.poll()

    def launch(self) -> None:
        """Start it unless it runs, and return at once. Its output is appended to `log`."""
        if not self.running:
            with self.log.open("ab") as output:
                self._child = spawn(self.command, output=output, env=self.env, cwd=self.log.parent)

    def start(self) -> None:
        self.launch()

    def stop(self, timeout: float = 10) -> None:
        """Ask it to end with SIGTERM, and kill it if it has not within `timeout` seconds."""
        self.send(signal.SIGTERM)
        self.resume()
        self.wait(timeout)
        self.kill()

    def kill(self) -> None:
        self.send(signal.SIGKILL)
        self.wait()

    def restart(self) -> None:
        self.stop()
        self.start()

    def freeze(self) -> None:
        self.send(signal.SIGSTOP)

    def resume(self) -> None:
        self.send(signal.SIGCONT)

    def send(self, number: signal.Signals) -> None:
        """Signal it and whatever it started. Does nothing once it has ended."""
        if self.running:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, number)

    def wait(self, timeout: float | None = None) -> int | None:
        """Wait for its end. Returns its exit status, or None if it still runs."""
        if self._child is not None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return self._child.wait(timeout)
        return None

    def output(self) -> str:
        """All that it has written, over all its runs."""
        return self.log.read_text(errors="replace") if self.log.exists() else ""

    def last_words(self) -> str:
        """The line of its output most likely to say why it ended."""
        lines = [line.strip() for line in self.output().splitlines() if line.strip()]
        return lines[-1][:400] if lines else "it wrote nothing"
