"""The top of the package is cheap, whole and documented."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import schedbus
from schedbus.runtime.settings import variable

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("module", ["schedbus", "schedbus_sandbox.pytest_plugin"])
def test_importing_it_loads_nothing_else_of_ours_or_heavy(module):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    heavy = ("schedbus.", "msgspec", "nats", "redis", "aiohttp", "kubernetes", "numpy", "textual")
    assert [name for name in loaded if name.startswith(heavy)] == []


def test_a_type_checker_sees_the_names_that_python_does():
    tree = ast.parse(Path(schedbus.__file__).read_text())
    typed = {
        name.name: each.module
        for each in ast.walk(tree)
        if isinstance(each, ast.ImportFrom) and each.module.startswith("schedbus.")
        for name in each.names
    }
    assert sorted(typed) == sorted(schedbus.__all__)
    for name, module in typed.items():
        assert getattr(schedbus, name) is getattr(sys.modules[module], name)
    assert not hasattr(schedbus, "nonsense")


def test_the_manual_names_them_all():
    manual = (ROOT / "docs" / "library.md").read_text()
    assert [name for name in schedbus.__all__ if f"`{name}" not in manual] == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--workers", "0"], "--workers"), (["--dry"], "unrecognized arguments: --dry")],
)
def test_run_refuses_a_wrong_flag(arguments, message, monkeypatch, capsys, nats_server):
    monkeypatch.setenv(variable("nats_url"), nats_server.url)
    monkeypatch.setattr(sys, "argv", ["mine.py", *arguments])
    with pytest.raises(SystemExit) as ended:
        schedbus.run()
    assert ended.value.code == 2
    assert message in capsys.readouterr().err
