"""However the demo ends, it says why in one line and leaves nothing."""

import shlex
import signal

import pytest

from schedbus.model.errors import NotReadyError
from schedbus_cli.demo import take_tour
from schedbus_sandbox import polling
from schedbus_sandbox.cluster import Sandbox
from schedbus_sandbox.errors import SandboxError
from schedbus_sandbox.programs import find_program
from tests.demo.launching import PROGRAM


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=str)
async def test_a_signal_while_servers_start(machine, number):
    demo = machine.start(PROGRAM, "demo")
    await demo.child("kube-apiserver")
    demo.send(number)
    assert await demo.ends() == 1
    assert demo.output().endswith(".\nschedbus: interrupted\n")
    assert machine.leftovers() == []


async def test_a_server_that_will_not_start(machine):
    real = shlex.quote(str(find_program("kube-apiserver")))
    machine.install("kube-apiserver", f'exec {real} "$@" --no-such-flag')
    done = await machine.schedbus("demo")
    assert (done.code, done.err.count("\n")) == (1, 1)
    assert done.err.startswith("schedbus: kube-apiserver ended with status 1")
    assert "--no-such-flag" in done.err
    assert machine.leftovers() == []


async def test_a_flag_for_some_other_cluster_is_refused(machine):
    done = await machine.schedbus("demo", "--kubeconfig", machine.folder / "production")
    assert (done.code, done.out) == (2, "")
    assert done.err == "schedbus: --kubeconfig does not apply to `demo`: see its --help\n"


async def test_the_tour_ends_at_a_step_that_waits_in_vain(pipeline, api, monkeypatch, capsys):
    monkeypatch.setattr(polling, "PATIENCE_SECONDS", 0)

    def never():
        raise NotReadyError("pod is syncing")

    async def easy(tour):
        yield "done"

    async def hopeless(tour):
        yield await polling.until("a pod", never)

    box = Sandbox(pipeline.settings, api, pipeline.client, agents=None)
    with pytest.raises(SandboxError, match=r"^step 2 failed: .* in vain for a pod: pod is syncing"):
        await take_tour(box, {"First": easy, "Second": hopeless, "Third": easy})
    assert capsys.readouterr().out == "\n1. First\n   done\n\n2. Second\n"


@pytest.mark.long
async def test_the_demo_fails_if_the_api_server_never_refuses_the_write(machine):
    real = shlex.quote(str(find_program("kube-apiserver")))
    machine.install("kube-apiserver", f'exec {real} "$@" --disable-admission-plugins=ResourceQuota')
    done = await machine.schedbus("demo")
    assert (done.code, done.err.count("\n")) == (1, 1)
    assert done.err.startswith("schedbus: step 4 failed")
    assert machine.leftovers() == []
