"""Turns a user's controllers into a program."""

import argparse
import sys
from collections.abc import Sequence
from functools import partial

from schedbus.control.controller import Controller
from schedbus.control.manager import manage
from schedbus.model.errors import InputError, SchedbusError
from schedbus.runtime import values
from schedbus.runtime.service import serve
from schedbus.runtime.settings import SPECS, Settings, flag

_GROUPS = ("bus", "store", "kube", "service", "reconciler")
_NOT_FOR_SCRIPTS = (
    "kinds",
    "controllers",
    "inherit_owner_annotations",
    "assign_bcj_pods_by_scheduler",
)


def run(*controllers: Controller, settings: Settings | None = None) -> None:
    """Be one replica of these controllers until SIGTERM or SIGINT. It is a script's last line.

    Without `settings`, it takes the flags and variables that `schedbus reconciler` does.
    """
    names = ", ".join(controller.name for controller in controllers)
    parser = _parser(f"Run {names}. Each flag is also SCHEDBUS_<FLAG> in the environment.")
    try:
        settings = settings or Settings.load(_flags(parser, sys.argv[1:]))
        serve("reconciler", partial(manage, controllers), settings)
    except SchedbusError as error:
        parser.exit(2 if isinstance(error, InputError) else 1, f"{parser.prog}: {error}\n")


def _parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, allow_abbrev=False)
    for name, spec in SPECS.items():
        if spec.group not in _GROUPS or name in _NOT_FOR_SCRIPTS:
            continue
        if spec.read is values.boolean:
            parser.add_argument(flag(name), action=argparse.BooleanOptionalAction, help=spec.help)
        else:
            parser.add_argument(flag(name), metavar=spec.metavar, help=spec.help)
    return parser


def _flags(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> dict[str, str]:
    given = vars(parser.parse_args(arguments))
    return {name: str(value) for name, value in given.items() if value is not None}
