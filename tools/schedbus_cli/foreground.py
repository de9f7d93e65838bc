"""What `demo` and `up` share: they hold servers in the foreground until a signal comes."""

import asyncio
import signal
from collections.abc import Callable, Collection, Coroutine, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import uvloop

from schedbus.model.errors import InputError, describe
from schedbus.runtime import local, logs
from schedbus.runtime.settings import SPECS, Settings, flag
from schedbus.runtime.tasks import run_all
from schedbus_sandbox.errors import SandboxError
from schedbus_sandbox.supervisor import Supervisor

Work = Callable[[Supervisor], Coroutine[Any, Any, object]]


def refuse_others(command: str, flags: Mapping[str, str], accepted: Collection[str]) -> None:
    """Passing over a flag such as --kubeconfig or --nats-url in silence would mislead."""
    for name in flags:
        if name not in accepted and SPECS[name].group not in accepted:
            raise InputError(f"{flag(name)} does not apply to `{command}`: see its --help")


@contextmanager
def interruptible() -> Iterator[None]:
    """Outside an event loop, let every signal that ends us unwind the stack as Ctrl-C does."""
    for number in _endings():
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        raise SandboxError("interrupted") from None


def supervise(name: str, log_level: str, work: Work) -> None:
    """Run until `work` returns, something that it started ends, or a signal comes."""
    try:
        uvloop.run(_supervise(name, log_level, work))
    except BrokenPipeError:
        raise  # `| head` has seen enough, which needs no message.
    except OSError as error:  # A full disk, most likely.
        raise SandboxError(describe(error)) from None


async def _supervise(name: str, log_level: str, work: Work) -> None:
    signalled = asyncio.Event()
    for number in _endings():
        asyncio.get_running_loop().add_signal_handler(number, signalled.set)
    async with Supervisor(name) as supervisor:
        logs.configure(log_level, supervisor.hold(log_file(supervisor).open("w")))
        await run_all(work(supervisor), supervisor.watch(), signalled.wait())


def log_file(supervisor: Supervisor) -> Path:
    return supervisor.folder / "schedbus.log"


def offer(supervisor: Supervisor, settings: Settings) -> None:
    """Let this user's other commands find us."""
    record = local.record(
        cluster_name=settings.cluster_name,
        nats_url=settings.nats_url,
        redis_url=settings.redis_url,
        kubeconfig=settings.kubeconfig,
        context=settings.context,
    )
    try:
        supervisor.hold(record)
    except OSError as error:
        say(f"Commands will find this only after the `source` line below: {error}")


def say(text: str = "") -> None:
    print(text, flush=True)


def _endings() -> list[signal.Signals]:
    under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])]
