import sys
from types import SimpleNamespace

import pytest

from schedbus_cli import progress


@pytest.mark.parametrize(("terminal", "told"), [(True, [3, 6]), (False, [])])
def test_a_terminal_hears_of_a_wait_now_and_then(terminal, told, monkeypatch, capsys):
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=iter(range(9)).__next__))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    wait = progress.Progress()
    for _ in range(8):
        wait.waiting("pods")
    assert capsys.readouterr().err.splitlines() == [f"Waiting, {n} s so far: pods" for n in told]
