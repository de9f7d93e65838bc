"""The demo from start to end, installed outside the checkout."""

import re
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


def pip(*arguments):
    done = subprocess.run([sys.executable, "-m", "pip", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def build_wheel(folder):
    pip("wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", folder, CHECKOUT)
    (wheel,) = folder.glob("*.whl")
    return wheel


def install(folder, *arguments):
    venv.create(folder, symlinks=True)
    pip("--python", folder / "bin/python", "install", "--no-compile", *arguments)
    return folder / "bin/schedbus"


async def check_demo(machine, program):
    done = await machine.shell(f"'{program}' demo")
    assert done.code == 0, done.out + done.err
    assert [line for line in done.err.splitlines() if not line.startswith("Fetching")] == []
    assert machine.leftovers() == []
    steps = [" ".join(each.split()) for each in re.split(r"\n\d+\. ", done.out)[1:]]
    events, totals, group, refusal, zones, cleanup, job, gang, drain, claims, estimate = steps

    assert re.search(r"pod\.added\._\.default\.training-0 Pending", events)
    assert re.search(r"pod\.updated\.gpu-\d\.default\.training-0 Running", events)
    assert "numa-1 6/16 16Gi/64Gi 1/110" in totals
    assert "minMember 3; minResources cpu 24, memory 72Gi, nvidia.com/gpu 6" in group
    delays = [int(each) for each in re.findall(r"403 Forbidden (\d+) ms", refusal)]
    assert delays[:6] == [5, 10, 20, 40, 80, 160]
    assert f"attempt {len(delays) + 1} created the PodGroup" in refusal
    assert len(re.findall(r"numa-\d node-\d 8 32Gi [1-9]\d* [\d.]+Gi", zones)) == 4
    assert "delete SyncContext nrt/numa-2" in cleanup
    assert len(set(re.findall(r"UID ([0-9a-f-]{36})", cleanup))) == 2
    assert re.findall(r"(cpu-\d) prefetch-\w+ Succeeded", job) == ["cpu-1", "cpu-2", "cpu-3"]
    assert "Needs 2 pods of 3 GPUs, 6 in all. Only 1 GPU is free" in gang
    assert re.search(r"Draining 1 node: \d of \d pods? would be stranded.* training-\d", drain)
    assert re.search(
        r"With four more nodes like it: .*none be stranded.* 2 waiting pods would run", drain
    )
    assert re.search(r"2 more pods fit.* numa-1 2 gpu.example.com devices .* placed 2", claims)
    assert "8 more pods fit" in estimate
    assert re.search(r"cpu-1 1 memory .* numa-1 2 cpu .* 2 .*taint", estimate)
    assert "kube-scheduler placed 8" in estimate


async def test_a_wheel_beside_our_own_dependencies(machine, tmp_path):
    program = install(tmp_path / "venv", "--no-deps", build_wheel(tmp_path))
    # A folder named this way has its own .pth files ignored, so the checkout stays out of reach.
    (packages,) = (tmp_path / "venv").glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    await check_demo(machine, program)


@pytest.mark.long
@pytest.mark.timeout(900)
@pytest.mark.parametrize("source", ["wheel", "git"])
async def test_with_only_the_dependencies_that_it_declares(machine, tmp_path, source):
    wanted = build_wheel(tmp_path) if source == "wheel" else f"git+{CHECKOUT.as_uri()}"
    await check_demo(machine, install(tmp_path / "venv", wanted))
