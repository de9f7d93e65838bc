"""Runs a container's command as a local process, or else from an image that was built."""

import os
import re
import sys
from pathlib import Path

from schedbus_sandbox.ports import LOOPBACK, Port
from schedbus_sandbox.process import Process
from schedbus_sandbox.programs import PROGRAMS, find_program

ROOT = Path(__file__).parents[2]

_ADDRESS = re.compile(r"(?:([\w.-]*):)?\b(\d{4,5})\b")
_PATH = re.compile(r"(?<![\w/.])/(?=(?:src|run|etc|data|var)\b)")


class Container:
    """Its ports move to free ones on loopback, and its paths to below `root`.

    `hosts` is shared by the containers of one network. It gives the local port that stands for
    each `(host, port)`.
    """

    def __init__(self, root, ports, hosts):
        root.mkdir(parents=True)
        self.root = root
        self._claims = {int(number): Port() for number in ports}
        self.ports = {number: claim.number for number, claim in self._claims.items()}
        self._hosts = hosts
        self.process = None

    def path(self, inside):
        path = self.root / inside.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def localize(self, text):
        text = _ADDRESS.sub(self._address, text).replace("0.0.0.0", LOOPBACK)
        return _PATH.sub(f"{self.root}/", text)

    def start(self, command, env, *, extra=(), image=None, user=None):
        # An image's other programs, such as redis-cli, lie beside its server.
        beside = [find_program(command[0]).parent] if command[0] in PROGRAMS else []
        folders = [*beside, Path(sys.executable).parent, os.environ["PATH"]]
        self.env = {name: self.localize(text) for name, text in env.items()}
        self.runner = image.runner(self.env, self.root.parent, user) if image else []
        self.env |= {"PATH": os.pathsep.join(map(str, folders)), "HOME": str(self.root)}
        command = [*self.runner, *map(self.localize, command), *extra]
        self.process = Process(self.root.name, command, log=self.root / "log", env=self.env)
        self.process.start()

    def kill(self):
        if self.process:
            self.process.kill()

    def _address(self, match):
        host, number = match[1], int(match[2])
        if host in (None, "", "0.0.0.0", LOOPBACK) and number in self.ports:
            return ("" if host is None else f"{LOOPBACK}:") + str(self.ports[number])
        # An address that we do not serve raises, rather than reach some other server.
        return match[0] if host is None else f"{LOOPBACK}:{self._hosts[host, number]}"
