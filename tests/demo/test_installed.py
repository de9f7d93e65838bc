"""The demo from start to end, installed outside the checkout."""

import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.demo.steps import check_steps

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
    check_steps(done.out)


@pytest.mark.long
@pytest.mark.timeout(900)
@pytest.mark.parametrize("source", ["wheel", "git"])
async def test_with_only_the_dependencies_that_it_declares(machine, tmp_path, source):
    wanted = build_wheel(tmp_path) if source == "wheel" else f"git+{CHECKOUT.as_uri()}"
    program = install(tmp_path / "venv", wanted)
    await check_demo(machine, program)
    python = program.with_name("python")
    subprocess.run([python, "-c", "import rattler, schedbus_cli.top.app"], check=True, cwd=tmp_path)
