"""Gives commands the flags that `Settings` declares, and the few options that they share."""

import functools
import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import Annotated, Any, Literal

import typer

from schedbus.model.errors import InputError
from schedbus.runtime import values
from schedbus.runtime.settings import SPECS, Settings, flag

Output = Annotated[
    Literal["table", "wide", "json", "yaml"], typer.Option("-o", "--output", help="How to print.")
]
Selector = Annotated[
    str, typer.Option("-l", "--selector", metavar="LABELS", help="As for `kubectl get -l`.")
]
AllowStale = Annotated[
    bool, typer.Option("--allow-stale", help="Answer even if the cache is syncing or stale.")
]

Command = Callable[..., Any]

_KIND_WORDS = re.compile(
    r"(po|pod|pg|podgroup|deploy|deployment|sts|statefulset|rs|replicaset|ds|daemonset"
    r"|job|vcjob|cronjob|jobset|lws|workload)s?"
)


@dataclass
class Namespaces:
    namespace: Annotated[
        str, typer.Option("-n", "--namespace", metavar="NAME", help="Only this namespace.")
    ] = ""
    all_namespaces: Annotated[
        bool, typer.Option("-A", "--all-namespaces", help="All of them, as without -n.")
    ] = False

    @property
    def only(self) -> str:
        """As with kubectl, -A wins."""
        return "" if self.all_namespaces else self.namespace


def qualified(words: Sequence[str]) -> list[str]:
    """kubectl's `pod a b` as `pod/a pod/b`."""
    if len(words) > 1 and _KIND_WORDS.fullmatch(words[0].lower()) and "/" not in "".join(words):
        return [f"{words[0]}/{name}" for name in words[1:]]
    return list(words)


def new_app(**options: Any) -> typer.Typer:
    return typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
        **options,
    )


def duration_option(name: str, text: str) -> float:
    try:
        return values.duration(text)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def with_settings(*groups: str, **defaults: str) -> Callable[[Command], Command]:
    """Accept every setting, and show those of `groups` in the help; a setting's name is one too.

    The command gets them as `settings`, if it has that parameter. It may be async, and is then
    held to the cluster of an explicit --context or --kubeconfig. A command that has `defaults` of
    its own names them for the help. A parameter that is a dataclass stands for all its fields.
    """

    def decorate(command: Command) -> Command:
        own = inspect.signature(command).parameters
        shapes = {name: each.annotation for name, each in own.items() if name != "settings"}
        bundles: dict[str, Any] = {
            name: each for name, each in shapes.items() if is_dataclass(each)
        }

        @functools.wraps(command)
        def run(_invocation: typer.Context, **arguments: Any) -> Any:
            # Shared with the parent command, so that a flag can stand before or after a name.
            flags = _invocation.meta.setdefault("flags", {})
            for name in SPECS:
                if (given := arguments.pop(f"_{name}")) is not None:
                    flags[name] = ",".join(given) if isinstance(given, list) else str(given)
            for name, bundle in bundles.items():
                arguments[name] = bundle(**{e.name: arguments.pop(e.name) for e in fields(bundle)})
            if "flags" in own:
                arguments["flags"] = flags
            if "settings" in own:
                arguments["settings"] = Settings.load(flags)
            if "context" in own:
                arguments["context"] = _invocation
            if not inspect.iscoroutinefunction(command):
                return command(**arguments)
            import asyncio

            # A cache may be another cluster's. KUBECONFIG and the current context claim nothing.
            if "settings" in own and ("kubeconfig" in flags or "context" in flags):
                return asyncio.run(_on_same_cluster(command, arguments, "store" in groups))
            return asyncio.run(command(**arguments))

        kept = [
            part
            for name, each in own.items()
            if name not in ("settings", "flags", "context")
            for part in (_fields_of(bundles[name]) if name in bundles else [each])
        ]
        parameters = [
            inspect.Parameter("_invocation", _KEYWORD, annotation=typer.Context),
            *(each.replace(kind=_KEYWORD) for each in kept),
            *(
                _parameter(each.name, defaults.get(each.name, each.default), groups)
                for each in fields(Settings)
            ),
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate


async def _on_same_cluster(command: Command, arguments: dict[str, Any], has_store: bool) -> Any:
    # These bring aiohttp, which is slow to import.
    from schedbus.kube.credentials.kubeconfig import select
    from schedbus_cli.identity import same_cluster

    settings = arguments["settings"]
    if arguments.get("all_clusters"):  # Each answer then bears its cluster's name.
        select(settings.kubeconfig, settings.context)
        return await command(**arguments)
    async with same_cluster(settings, has_store=has_store):
        return await command(**arguments)


_KEYWORD = inspect.Parameter.KEYWORD_ONLY


def _fields_of(bundle: Any) -> list[inspect.Parameter]:
    return [
        inspect.Parameter(each.name, _KEYWORD, default=each.default, annotation=each.type)
        for each in fields(bundle)
    ]


def _parameter(name: str, default: object, groups: tuple[str, ...]) -> inspect.Parameter:
    spec, declared = SPECS[name], flag(name)
    shape: Any = list[str] if spec.read is values.words else str
    if spec.read is values.boolean:
        shape, declared = bool, f"{declared}/--no-{declared[2:]}"
    option = typer.Option(
        None,
        declared,
        metavar=spec.metavar or None,
        help=f"{spec.help} {_shown(name, default)}".strip(),
        hidden=spec.group not in groups and name not in groups,
        show_default=False,
    )
    return inspect.Parameter(f"_{name}", _KEYWORD, default=option, annotation=shape | None)


def _shown(name: str, default: object) -> str:
    if name.endswith("_url"):
        default = "the running demo or up, else loopback"
    elif name == "kinds":
        default = "all"
    elif isinstance(default, tuple):
        default = ",".join(default)
    elif isinstance(default, bool):
        default = "on" if default else ""
    elif isinstance(default, float):
        default = f"{default:g}{'s' if SPECS[name].metavar == 'DURATION' else ''}"
    return f"[default: {default}]" if default else ""
