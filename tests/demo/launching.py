"""Runs `demo` and `up` as a user would, with a state folder and a /tmp of the test's own."""

import asyncio
import contextlib
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from schedbus_sandbox.process import Process
from tests.sandbox.processes import alive, children
from tests.support.pipeline import Finished
from tests.support.waiting import eventually

PROGRAM = Path(sys.executable).with_name("schedbus")


class Machine:
    """Use with `with`, so that a failed test leaves no process."""

    def __init__(self, folder):
        self.folder = folder
        self.tmp, self.state, self.bin = (folder / name for name in ("t mp", "state", "bin"))
        for each in (self.tmp, self.state, self.bin):
            each.mkdir()
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("SCHEDBUS_")}
        self.env = inherited | {
            "TMPDIR": str(self.tmp),
            "XDG_STATE_HOME": str(self.state),
            "PATH": f"{self.bin}:{os.environ['PATH']}",
        }
        self.env.pop("KUBECONFIG", None)
        self._started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for each in self._started:
            each.kill()

    def start(self, *command, **env):
        log = self.folder / f"run-{len(self._started)}.log"
        self._started.append(Run("run", command, log=log, env=self.env | env))
        self._started[-1].start()
        return self._started[-1]

    def install(self, name, script):
        """Put a shell script first on PATH."""
        (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / name).chmod(0o755)

    async def shell(self, script, **env):
        done = await asyncio.to_thread(
            subprocess.run,
            ["bash", "-ec", script],
            env=self.env | env,
            cwd="/",
            capture_output=True,
            text=True,
        )
        return Finished(done.returncode, done.stdout, done.stderr)

    async def schedbus(self, *arguments, **env):
        return await self.shell(shlex.join(map(str, [PROGRAM, *arguments])), **env)

    def leftovers(self):
        """Files in its /tmp, records of a running sandbox, and processes started on it."""
        mark, found = f"TMPDIR={self.tmp}".encode(), []
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if mark in (process / "environ").read_bytes().split(b"\0"):
                    found.append(int(process.name))
        return [*self.tmp.iterdir(), *self.state.rglob("*.json"), *alive(found)]


class Run(Process):
    async def shows(self, text):
        await eventually(lambda: text in self.output() or not self.running, timeout=200)
        assert text in self.output(), self.output()

    async def ends(self):
        await eventually(lambda: not self.running, timeout=200)
        return self.returncode

    async def child(self, name):
        """The process id of a program that it runs."""

        def find():
            assert self.running, self.output()
            for pid in children(self.pid):
                with contextlib.suppress(OSError):
                    if Path(f"/proc/{pid}/comm").read_text().strip() == name:
                        return pid
            return None

        return await eventually(find, timeout=200)


def suggestions(screen):
    """The commands that it printed for the user to try, the `source` line first."""
    return re.findall(r"^  (\S.*?)\r?$", screen.partition("In another terminal")[2], re.MULTILINE)
