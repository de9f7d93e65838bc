"""The entry point. It imports a command only to run it, and turns failures into exit statuses."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib import import_module
from typing import Any

import typer
from typer._click.exceptions import NoSuchOption
from typer._click.shell_completion import CompletionItem
from typer.core import TyperCommand, TyperGroup

from schedbus.model.errors import InputError, SchedbusError, describe
from schedbus.runtime.version import VERSION
from schedbus_cli.options import new_app, with_settings
from schedbus_cli.output import plain

COMMANDS = {
    "demo": "Show it all at work, on a throw-away Kubernetes control plane.",
    "up": "Run it all on your own cluster, with a local NATS and Redis.",
    "pending": "List all work that waits, each with its cause.",
    "why": "Say why a pod, gang or workload waits, and what would let it run.",
    "usage": "Show who holds what, and how scattered the free GPUs are.",
    "status": "Show replicas, queues, and how current each kind is.",
    "nodes": "Show what each node has, and what its pods request.",
    "estimate": "Count how many more pods fit, and say why no more do.",
    "whatif": "Try draining or adding nodes, on paper.",
    "reserve": "Hold room for a workload, among those who ask.",
    "release": "Give held room back.",
    "reservations": "List the room that is held.",
    "topology": "Show each node's NUMA zones, and whether they are current.",
    "top": "Watch nodes, events and queues, live.",
    "tail": "Follow events and outcomes, live or from a while ago.",
    "shadow": "Compare a dry run with what the other controller wrote.",
    "workqueue": "Inspect the controllers' work queues, and retry failing keys.",
    "queue": "",
    "verify": "Compare the cache with the API server.",
    "reset": "Drop a cluster's streams and Redis keys, so that it rebuilds.",
    "watcher": "Run a watcher: from the API server to NATS.",
    "cache": "Run a cache: from NATS to Redis, and answers to queries.",
    "reconciler": "Run the controllers.",
    "version": "Show the version.",
    "completion": "Print a completion script for bash, zsh or fish.",
    "help": "Show a command's help.",
}
_SERVICES = ("watcher", "cache", "reconciler")


def _import_without(library: str, extra: str) -> None:
    """For a library that imports an extra if it can, which is slow and of no use to us."""
    if extra not in sys.modules:
        sys.modules[extra] = None  # type: ignore[assignment]
        try:
            import_module(library)
        finally:
            del sys.modules[extra]


@contextmanager
def _visible_suggestions() -> Iterator[None]:
    """Every command takes every setting, but its help shows only those that it uses."""
    try:
        yield
    except NoSuchOption as error:
        shown = error.ctx.command.get_params(error.ctx) if error.ctx else []
        flags = [flag for each in shown if not getattr(each, "hidden", True) for flag in each.opts]
        error.possibilities = get_close_matches(error.option_name, flags)
        raise


class _OnDemand(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        _import_without("nats", "aiohttp")  # For websockets.
        if cmd_name in _SERVICES:
            _import_without("structlog", "rich")  # For tracebacks that show local variables.
        command = typer.main.get_command(import_module(f"schedbus_cli.commands.{cmd_name}").app)
        command.name = cmd_name
        return command

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with _visible_suggestions():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with _visible_suggestions():
            return super().invoke(ctx)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        near = get_close_matches(args[0], [name for name, about in COMMANDS.items() if about], 1)
        if near and args[0] not in COMMANDS and not ctx.resilient_parsing:
            ctx.fail(f"No such command {args[0]!r}. Did you mean {near[0]!r}?")
        return super().resolve_command(ctx, args)

    def shell_complete(self, ctx: Any, incomplete: str) -> list[Any]:
        """The usual way would import every command."""
        if incomplete.startswith("-"):
            return TyperCommand.shell_complete(self, ctx, incomplete)
        named = (each for each in COMMANDS.items() if each[0].startswith(incomplete))
        return [CompletionItem(name, help=about) for name, about in named if about]

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, about) for name, about in COMMANDS.items() if about])


app = new_app(cls=_OnDemand, no_args_is_help=True)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"schedbus {VERSION}")
        raise typer.Exit


@app.callback()
@with_settings()
def _root(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Show the version."
    ),
) -> None:
    """Kubernetes' shared informer, out of the process.

    Each setting is a flag, or SCHEDBUS_<FLAG> in the environment. Exit status: 0 done, 1 failed
    or not ready, 2 bad usage or input, 3 asked to check and the answer is no.
    """


def kubectl_plugin() -> None:
    main("kubectl schedbus")


def main(name: str = "schedbus") -> None:
    gc.set_threshold(200_000)  # Imports make no garbage, and looking for some slows them.
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    if "_SCHEDBUS_COMPLETE" in os.environ:
        from typer._completion_classes import completion_init

        completion_init()
    try:
        app(prog_name=name)
    except SchedbusError as error:
        print(f"schedbus: {plain(describe(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        try:
            sys.stdout.flush()
        except BrokenPipeError:  # `| head` has seen enough.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
