"""The demo on a terminal: it stays up, and what it suggests works."""

import asyncio
import contextlib
import json
import os
import pty
import shlex
import sys

import nats
import pytest

from schedbus_sandbox.ports import LOOPBACK, Port
from tests.demo.launching import PROGRAM, suggestions
from tests.demo.steps import check_steps
from tests.support.waiting import eventually

# The first terminal that a session's leader opens becomes the one whose Ctrl-C it gets.
ON_TERMINAL = """
import os, sys
terminal = os.open(sys.argv[1], os.O_RDWR)
for stream in range(3):
    os.dup2(terminal, stream)
os.execv(sys.argv[2], sys.argv[2:])
"""


class Terminal:
    def __init__(self):
        self.keyboard, self.device = pty.openpty()
        os.set_blocking(self.keyboard, False)
        self._shown = b""

    def screen(self):
        with contextlib.suppress(BlockingIOError):
            while True:
                self._shown += os.read(self.keyboard, 65536)
        return self._shown.decode()


@pytest.fixture
def terminal():
    made = Terminal()
    yield made
    os.close(made.keyboard)
    os.close(made.device)


async def test_the_demo_stays_up_until_ctrl_c_and_its_suggestions_work(machine, terminal):
    # Settings for some other cluster, which neither the demo nor its suggestions may follow.
    closed = Port()
    elsewhere = {
        "SCHEDBUS_NATS_URL": f"nats://{LOOPBACK}:{closed.number}",
        "SCHEDBUS_KUBECONFIG": str(machine.folder / "absent"),
        "SCHEDBUS_DRY_RUN": "true",
        "ETCD_DATA_DIR": str(machine.folder / "absent"),
    }
    device = os.ttyname(terminal.device)
    demo = machine.start(sys.executable, "-c", ON_TERMINAL, device, PROGRAM, "demo", **elsewhere)
    await eventually(lambda: "Ctrl-C" in terminal.screen() or not demo.running, timeout=200)
    screen = terminal.screen()
    assert demo.running, screen
    assert f"Program: {PROGRAM}" in screen
    check_steps(screen)
    lines = screen[screen.index("Starting") :].splitlines()
    paths = (str(machine.tmp), str(PROGRAM))
    assert not [line for line in lines if len(line) > 80 and not any(p in line for p in paths)]

    source, *commands, subscribe = suggestions(screen)
    url = (await machine.shell(f'{source}; echo "$NATS_URL"')).out.strip()
    assert url not in screen
    heard = []
    async with await nats.connect(url) as client:

        async def hear(message):
            heard.append(message.subject)

        await client.subscribe(shlex.split(subscribe, comments=True)[2], cb=hear)
        await client.flush()
        endless = ("schedbus top", "schedbus tail")
        scripts = [f"{source}; {each}{' --help' * (each in endless)}" for each in commands]
        done = await asyncio.gather(*(machine.shell(each, **elsewhere) for each in scripts))
        assert {(each.code, each.err) for each in done} == {(0, ""), (0, "Cluster: default\n")}
        assert "podgroup-" in done[commands.index("kubectl get pods,podgroups -A")].out
        await eventually(lambda: any(".default.web-" in subject for subject in heard))

    # Without the `source` line, commands find it by its record.
    assert list(machine.state.rglob("*.json"))
    checked = await machine.schedbus("verify", "--wait", "60s", "-o", "json")
    assert json.loads(checked.out)["ok"], checked.out

    os.write(terminal.keyboard, b"\x03")
    assert await demo.ends() == 0
    assert terminal.screen().removeprefix(screen).strip() == "^C"
    assert machine.leftovers() == []
