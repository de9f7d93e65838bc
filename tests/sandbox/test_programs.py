"""Programs come from PATH, or are fetched once."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from schedbus_sandbox.errors import SandboxError
from schedbus_sandbox.programs import OLDER, PROGRAMS, find_program


def make_program(folder):
    folder.mkdir()
    (folder / "tool").touch(mode=0o755)
    return folder / "tool"


class LocalPackage:
    name = "tool"
    installs = 0
    breaks = False

    def install(self, prefix, scratch):
        self.installs += 1
        make_program(prefix / "bin")
        if self.breaks:
            raise SandboxError("the line went down")


@pytest.fixture
def package(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    monkeypatch.setitem(PROGRAMS, "tool", LocalPackage())
    return PROGRAMS["tool"]


def test_a_program_on_the_path_is_not_fetched(package, tmp_path):
    installed = make_program(tmp_path / "path")
    assert (find_program("tool"), package.installs) == (installed, 0)


def test_many_who_need_a_program_at_once_fetch_it_once(package, capsys):
    with ThreadPoolExecutor(8) as pool:
        found = set(pool.map(find_program, ["tool"] * 8))
    assert (len(found), package.installs) == (1, 1)
    assert capsys.readouterr().err.count("Fetching") == 1


def test_a_fetch_that_broke_off_is_not_trusted(package):
    package.breaks = True
    with pytest.raises(SandboxError, match="the line went down"):
        find_program("tool")
    package.breaks = False
    assert find_program("tool").exists()
    assert package.installs == 2


def test_an_older_build_stands_in_and_the_newer_is_not_tried_again(package, monkeypatch, capsys):
    package.breaks, older = True, LocalPackage()
    older.name = "older"
    monkeypatch.setitem(OLDER, "tool", older)
    assert {find_program("tool").parts[-3] for _ in range(2)} == {"older"}
    assert (package.installs, older.installs) == (1, 1)
    assert capsys.readouterr().err.count("To try a newer one, delete") == 1


def test_where_fetching_is_impossible_one_line_says_what_to_install(package):
    with pytest.raises(SandboxError) as raised:
        find_program("nats-server")
    assert str(raised.value) == (
        "install nats-server and put it on PATH: your distribution's nats-server could not be "
        "fetched (cannot run apt-get: No such file or directory)"
    )


WITHOUT_ROOT = """
import os, subprocess, sys
from schedbus_sandbox.programs import find_program
if os.getuid() == 0:
    os.setgroups([]); os.setgid(65534); os.setuid(65534)
    if not os.access(sys.executable, os.X_OK):  # It lies in root's home.
        sys.executable = "/usr/bin/python3"
subprocess.run([find_program("nats-server"), "--version"], check=True)
"""


@pytest.mark.long
def test_a_user_without_root_unpacks_and_runs_the_distributions_package():
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        home.chmod(0o777)
        env = {"HOME": folder, "XDG_CACHE_HOME": f"{folder}/cache", "PATH": "/usr/bin:/bin"}
        done = subprocess.run(
            [sys.executable, "-c", WITHOUT_ROOT],
            env=os.environ | env,
            cwd=home,
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stderr
    assert "Fetching" in done.stderr
    assert done.stdout.startswith("nats-server: v")
