"""The last release, installed from the repository's history with the dependencies that it pins."""

import subprocess
import sys
import venv
from pathlib import Path

COMMIT = "cb11edb"
CHECKOUT = Path(__file__).parents[2]


def unpack(folder):
    _run("git", "archive", f"--output={folder / 'source.tar'}", COMMIT, cwd=CHECKOUT)
    _run("tar", "xf", "source.tar", cwd=folder)
    return folder


def install(folder):
    """Returns its `schedbus` command."""
    venv.create(unpack(folder) / "venv", symlinks=True)
    pip = (sys.executable, "-m", "pip", "--python", folder / "venv/bin/python")
    _run(*pip, "install", "--no-compile", "--constraint=constraints.txt", ".", cwd=folder)
    return folder / "venv/bin/schedbus"


def _run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
