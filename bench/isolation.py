"""Runs a benchmark in a network of its own, which has loopback and nothing else.

Karmada's estimator listens on every interface, and has no flag against that.
"""

import asyncio
import subprocess
import sys
import tempfile
from argparse import Namespace
from importlib import import_module
from pathlib import Path

import msgspec
import uvloop

from bench.results import Row
from schedbus.runtime import logs

_UNSHARE = [
    "unshare",
    "--net",
    "--map-root-user",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "-",
]


async def on_loopback_alone(measure, options):
    """`measure(options)`, in a process that starts all its servers there."""
    with tempfile.NamedTemporaryFile() as result:
        given = (measure.__module__, measure.__name__, msgspec.json.encode(vars(options)))
        command = [*_UNSHARE, sys.executable, "-m", __name__, *given, result.name]
        await asyncio.to_thread(subprocess.run, command, check=True)
        return msgspec.json.decode(result.read(), type=list[Row])


def main(module, name, options, result):
    links = msgspec.json.decode(subprocess.check_output(["ip", "-json", "link", "show", "up"]))
    if [each["ifname"] for each in links if each] != ["lo"]:
        sys.exit("there is another interface than loopback, so no peer was started")
    logs.configure("error")
    rows = uvloop.run(
        getattr(import_module(module), name)(Namespace(**msgspec.json.decode(options)))
    )
    Path(result).write_bytes(msgspec.json.encode(rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
