"""`schedbus up` on a cluster that is not its own."""

import os
import signal

import pytest

from schedbus.model.resources import PODGROUPS
from schedbus_sandbox.credentials import write_kubeconfig
from schedbus_sandbox.ports import LOOPBACK, Port
from tests.demo.launching import PROGRAM, suggestions
from tests.support.objects import create, node, pod
from tests.support.rights import allow_reading
from tests.support.waiting import eventually


@pytest.fixture
async def cluster(api):
    """One node, and a pod that the podgroup controller would write to."""
    await create(api, node("n1"))
    await create(api, pod("job", node="n1", cpu="1", schedulerName="volcano"))


@pytest.fixture
def nothing_fetched(machine):
    """Variables under which `up` has to fetch NATS, and a fetch that leaves a trace and hangs."""
    machine.install("apt-get", f"/bin/sleep 600 &\n: > '{machine.folder}/fetching'\nwait")
    (machine.bin / "bash").symlink_to("/bin/bash")
    return {"PATH": str(machine.bin), "XDG_CACHE_HOME": str(machine.folder / "cache")}


async def test_read_only_rights_are_enough(machine, cluster, plane, proxy):
    readable = ("namespaces", "pods", "nodes")
    token = allow_reading(plane, "up-reader", *readable)
    proxy.write_kubeconfig(machine.folder / "reader", {"token": token})
    # Relative, while the commands below run in another folder.
    up = machine.start(PROGRAM, "up", "--stale-after", "20s", KUBECONFIG="reader")
    await up.shows("Ctrl-C")
    shown = " ".join(up.output().split())
    assert "Read-only" in shown
    assert "pod synced 1 node synced 1 nrt forbidden 0 this user may not list" in shown
    assert "NOT READY" not in shown

    source, *commands = suggestions(up.output())
    (estimate,) = (each for each in commands if "estimate" in each)
    assert "3 more pods fit" in (await machine.shell(f"{source}; {estimate}")).out
    assert (await machine.schedbus("verify", "-o", "json")).json["ok"]

    allow_reading(plane, "up-reader", *readable, "noderesourcetopologies")
    await up.shows("nrt is synced")
    up.send(signal.SIGTERM)
    assert await up.ends() == 0
    assert (proxy.writes, machine.leftovers()) == ([], [])


async def test_an_administrator_writes_nothing_by_default(machine, cluster, proxy):
    up = machine.start(PROGRAM, "up", "--kubeconfig", proxy.kubeconfig)
    await up.shows("Ctrl-C")
    status = (await machine.schedbus("status", "-o", "json")).json
    assert [each["service"] for each in status["replicas"]] == ["cache", "watcher"]

    os.kill(await up.child("redis-server"), signal.SIGKILL)
    assert await up.ends() == 1
    assert up.output().endswith("\nschedbus: redis-server was ended by signal 9\n")
    assert (proxy.writes, machine.leftovers()) == ([], [])


async def test_a_dry_run_reports_and_writes_nothing(machine, cluster, proxy):
    up = machine.start(PROGRAM, "up", "--dry-run", "--kubeconfig", proxy.kubeconfig)
    await up.shows("Dry run of podgroup, batchresource")
    await up.shows("Ctrl-C")
    (log,) = machine.tmp.glob("*/schedbus.log")
    await eventually(lambda: "create PodGroup default/podgroup-" in log.read_text())
    assert proxy.writes == []


@pytest.mark.parametrize(
    ("flags", "env"),
    [
        pytest.param(["--controllers", "podgroup"], {}, id="by flag"),
        pytest.param([], {"SCHEDBUS_CONTROLLERS": "podgroup"}, id="in the environment"),
    ],
)
async def test_named_controllers_write(machine, cluster, api, plane, flags, env):
    up = machine.start(PROGRAM, "up", "--kubeconfig", plane.kubeconfig, *flags, **env)
    await up.shows("WILL WRITE to the cluster: podgroup.")
    (group,) = await eventually(lambda: api.list(PODGROUPS))
    assert group["metadata"]["ownerReferences"][0]["name"] == "job"


@pytest.mark.parametrize(
    ("case", "code", "words"),
    [
        ("missing", 2, "missing: no such file"),
        ("garbled", 2, "garbled: not valid YAML at line"),
        ("away", 1, "cannot use https://127.0.0.1:"),
        ("expired", 1, "401 Unauthorized"),
        ("powerless", 2, "may not get the namespace kube-system"),
        ("misspelt", 2, "--controllers: 'podgrup' is not one of"),
    ],
)
async def test_a_bad_start_gets_one_line_before_any_fetch(
    machine, nothing_fetched, plane, case, code, words
):
    file, closed = machine.folder / case, Port()
    if case == "garbled":
        file.write_text("clusters: [\n")
    elif case != "missing":
        server = f"https://{LOOPBACK}:{closed.number}" if case == "away" else plane.url
        token = "old" if case == "expired" else plane.service_account_token("default", "nobody")
        write_kubeconfig(
            file, server=server, ca=plane.apiserver.authority.cert, user={"token": token}
        )
    flags = ["--controllers", "podgrup"] if case == "misspelt" else []
    done = await machine.schedbus("up", "--kubeconfig", file, *flags, **nothing_fetched)
    assert (done.code, done.out, done.err.count("\n")) == (code, "", 1)
    assert words in done.err
    assert not (machine.folder / "cache").exists()


async def test_a_signal_ends_a_fetch(machine, nothing_fetched, plane):
    up = machine.start(PROGRAM, "up", "--kubeconfig", plane.kubeconfig, **nothing_fetched)
    await eventually((machine.folder / "fetching").exists)
    up.send(signal.SIGTERM)
    assert await up.ends() == 1
    assert up.output().endswith("\nschedbus: interrupted\n")
    await eventually(lambda: not machine.leftovers())
