"""What to try next, and the file that sets up a shell so that it works as printed."""

import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from schedbus.runtime.settings import SPECS, Settings, variable
from schedbus_cli.foreground import log_file
from schedbus_cli.output import plain
from schedbus_sandbox.credentials import write_private
from schedbus_sandbox.supervisor import Supervisor

_CONNECTION = [name for name, spec in SPECS.items() if spec.group in ("bus", "store", "kube")]


def invite(
    supervisor: Supervisor,
    settings: Settings,
    commands: Sequence[str],
    *,
    programs: Sequence[Path] = (),
    exports: Mapping[str, str] | None = None,
) -> str:
    """The shell gets `programs` on its PATH, and `exports`. Passwords stay off the screen."""
    folder, own = supervisor.folder / "bin", _own_command()
    folder.mkdir()
    if len(own) == 1:
        programs = [*programs, Path(own[0])]
    else:
        (folder / "schedbus").write_text(f'#!/bin/sh\nexec {shlex.join(own)} "$@"\n')
        (folder / "schedbus").chmod(0o700)
    for program in programs:
        (folder / program.name).symlink_to(program)
    script = write_private(supervisor.folder / "env", _script(settings, folder, exports or {}))
    missing = "" if shutil.which("nats") else "  # needs the NATS CLI"
    lines = [
        "In another terminal:",
        "",
        f"  source {shlex.quote(str(script))}",
        *(f"  {command}" for command in commands),
        f"  nats sub 'schedbus.{settings.cluster_name}.>'{missing}",
        "",
        f"The first line sets {', '.join(['PATH', *(exports or ()), 'NATS_URL'])} and SCHEDBUS_*.",
        f"Program: {shlex.join(own)}",
        f"Log:     {log_file(supervisor)}",
        "Ctrl-C stops everything that was started here, and removes its files.",
    ]
    return "\n".join(map(plain, lines))


def _own_command() -> list[str]:
    program = Path(sys.argv[0]).absolute()
    return [str(program)] if program.name == "schedbus" else [sys.executable, "-m", "schedbus_cli"]


def _script(settings: Settings, programs: Path, exports: Mapping[str, str]) -> str:
    """Whatever the shell knew of other servers goes, so that no command can mix the two."""
    values = {variable(name): getattr(settings, name) for name in _CONNECTION}
    values |= {"NATS_URL": settings.nats_url, **exports}
    lines = [
        f"unset {name}" if value is None else f"export {name}={shlex.quote(str(value))}"
        for name, value in values.items()
    ]
    return "\n".join([*lines, f'export PATH={shlex.quote(str(programs))}:"$PATH"', ""])
