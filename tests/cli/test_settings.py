"""Where settings come from. A bad one gets one line that names it."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from schedbus.model.errors import InputError
from schedbus.runtime import local, values
from schedbus.runtime.settings import SPECS, Settings, flag
from schedbus_cli.main import COMMANDS, main
from schedbus_sandbox.ports import Port


@pytest.fixture(autouse=True)
def no_ambient_settings(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.delenv("KUBECONFIG", raising=False)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("nodes --cluster-name Prod", "--cluster-name"),
        ("--cluster-name a,b nodes", "--cluster-name"),
        ("nodes --nats-url http://u:hunter2@host", "--nats-url"),
        ("nodes --nats-url nats://u:hunter2/x@host", "--nats-url"),
        ("nodes --nats-creds /no/such", "--nats-creds: /no/such"),
        ("queue --redis-url host:6379", "--redis-url"),
        ("queue --redis-url redis://:hunter2@host:port", "--redis-url"),
        ("status --wait soon", "--wait"),
        ("status --informer-mode both", "--informer-mode"),
        ("status --workers 0", "--workers"),
        ("status --kube-api-qps nan", "--kube-api-qps"),
        ("status --http 8080", "--http"),
        ("tail --type changed", "--type"),
        ("tail --view pending", "--view"),
        ("tail -l a=b=c", "label selector"),
        ("verify --kinds pods", "--kinds: 'pods' is not one of pod, node"),
        ("verify --kinds nowhere:KIND", "--kinds: cannot load"),
        ("verify --kubeconfig /no/such", "kubeconfig /no/such"),
    ],
)
def test_one_line_and_exit_2(arguments, named, monkeypatch, capsys):
    closed = Port()
    monkeypatch.setenv("SCHEDBUS_NATS_URL", f"nats://127.0.0.1:{closed.number}")
    monkeypatch.setenv("SCHEDBUS_REDIS_URL", f"redis://127.0.0.1:{closed.number}")
    monkeypatch.setattr(sys, "argv", ["schedbus", *arguments.split()])
    with pytest.raises(SystemExit) as ended:
        main()
    (line,) = capsys.readouterr().err.splitlines()
    assert ended.value.code == 2
    assert named in line
    assert "hunter2" not in line


async def test_a_service_ends_on_a_bad_setting(pipeline):
    ended = await pipeline.command("reconciler", "--controllers", "podgroups")
    assert ended.code == 2
    assert ended.err.startswith("schedbus: --controllers: 'podgroups' is not one of podgroup")
    assert ended.err.count("\n") == 1


def test_a_flag_beats_the_environment_and_an_error_names_its_source(monkeypatch):
    monkeypatch.setenv("SCHEDBUS_WORKERS", "many")
    monkeypatch.setenv("SCHEDBUS_SCHEDULER_NAME", "a, b,a")
    monkeypatch.setenv("SCHEDBUS_DRY_RUN", "Yes")
    loaded = Settings.load({"workers": "3"})
    assert (loaded.workers, loaded.scheduler_name, loaded.dry_run) == (3, ("a", "b"), True)
    with pytest.raises(InputError, match="SCHEDBUS_WORKERS: 'many'"):
        Settings.load()


def test_a_running_sandbox_is_the_default_until_it_ends():
    mine = {"cluster_name": "demo", "nats_url": "nats://a", "redis_url": "redis://b"}
    with local.record(**mine, kubeconfig="/demo"):
        assert Settings.load() == Settings(**mine, kubeconfig="/demo")
        assert Settings.load({"nats_url": "nats://c"}) == Settings(nats_url="nats://c")
    assert Settings.load() == Settings()


@pytest.mark.parametrize(("text", "seconds"), [("30", 30), ("1h30m", 5400), ("1.5s", 1.5)])
def test_durations(text, seconds):
    assert values.duration(text) == seconds


@pytest.mark.parametrize(
    ("command", "wanted"),
    [
        ([], set()),
        (["nodes"], {"nats"}),
        (["status"], {"nats", "redis"}),
        (["cache"], {"nats", "redis", "numpy", "structlog"}),
    ],
)
def test_a_command_imports_only_what_it_uses(command, wanted):
    heavy = {"nats", "redis", "aiohttp", "numpy", "rich", "structlog", "kubernetes", "textual"}
    code = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules)); "
        "from schedbus_cli.main import main; main()"
    )
    shown = subprocess.check_output([sys.executable, "-c", code, *command, "--help"], text=True)
    assert heavy & set(shown.splitlines()[-1].split()) == wanted


def test_the_manual_has_every_setting_and_command():
    docs = Path(__file__).parents[2] / "docs"
    documented = set(re.findall("`(--[a-z-]+[a-z])`", (docs / "settings.md").read_text()))
    assert documented == set(map(flag, SPECS))
    assert set(COMMANDS) <= set(re.findall("`([a-z]+)`", (docs / "commands.md").read_text()))
