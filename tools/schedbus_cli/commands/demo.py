"""`schedbus demo`."""

import asyncio
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from schedbus.kinds import check_name
from schedbus.runtime.settings import Settings, read_given
from schedbus_cli.demo import STEPS, take_tour
from schedbus_cli.foreground import interruptible, offer, refuse_others, say, supervise
from schedbus_cli.invitation import invite
from schedbus_cli.options import new_app, with_settings
from schedbus_sandbox.cluster import PROGRAMS, start_sandbox
from schedbus_sandbox.errors import SandboxError
from schedbus_sandbox.programs import find_program
from schedbus_sandbox.supervisor import Supervisor

app = new_app()

_ACCEPTED = ("cluster_name", "log_level")

_OUR_COMMANDS = (
    "schedbus top",
    "schedbus pending",
    "schedbus why statefulset/finetune",
    "schedbus usage",
    "schedbus nodes --group-by pool",
    "schedbus topology",
    "schedbus estimate --like statefulset/render",
    "schedbus whatif --drain gpu-1",
    "schedbus tail",
)
_KUBECTL_COMMANDS = (
    "kubectl get pods,podgroups -A",
    "kubectl scale deployment web --replicas 6",
)


@app.command()
@with_settings(*_ACCEPTED)
def demo(
    flags: dict[str, str],
    stay: Annotated[
        bool | None,
        typer.Option(help="Keep running after the last step. [default: on a terminal]"),
    ] = None,
) -> None:
    """Show it all at work, on a throw-away Kubernetes control plane.

    It needs neither Docker nor root, and touches no cluster of yours. Servers that are not on
    PATH are fetched once. Exits with 1 if a step fails.
    """
    refuse_others("demo", flags, _ACCEPTED)
    # The other settings of the environment are meant for some other cluster.
    given = read_given(flags)
    settings = Settings(**{name: given[name] for name in _ACCEPTED if name in given})
    check_name("--cluster-name", settings.cluster_name)
    stay = sys.stdout.isatty() if stay is None else stay
    with interruptible():
        for name in PROGRAMS:
            find_program(name)
        show = _Show(settings.cluster_name, stay, kubectl=_find_kubectl() if stay else None)
        supervise("demo", settings.log_level, show.run)
    if not show.complete:
        raise SandboxError("interrupted")


def _find_kubectl() -> Path | None:
    """No step needs it."""
    try:
        return find_program("kubectl")
    except SandboxError as error:
        say(f"To look around afterwards, {error}")
        return None


@dataclass
class _Show:
    cluster_name: str
    stay: bool
    kubectl: Path | None
    complete: bool = False

    async def run(self, supervisor: Supervisor) -> None:
        began = time.monotonic()
        say("Starting a real Kubernetes control plane, NATS and Redis on loopback, and then")
        say("schedbus. Only the nodes are stand-ins: no container runs.")
        box = await start_sandbox(supervisor, self.cluster_name)
        await take_tour(box, STEPS)
        self.complete = True
        say(f"\nAll {len(STEPS)} steps passed, in {time.monotonic() - began:.0f} s.\n")
        if not self.stay:
            say("On a terminal, or with --stay, the cluster stays up for you to explore.")
            return
        offer(supervisor, box.settings)
        say(
            invite(
                supervisor,
                box.settings,
                [*_OUR_COMMANDS, *(_KUBECTL_COMMANDS if self.kubectl else ())],
                programs=[self.kubectl] if self.kubectl else [],
                exports={
                    "KUBECONFIG": str(box.settings.kubeconfig),
                    "KUBECACHEDIR": str(supervisor.folder / "kubectl"),
                },
            )
        )
        await asyncio.Event().wait()
