"""`schedbus up`."""

import asyncio
import os
import time
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NoReturn

from schedbus.bus.connection import Bus
from schedbus.kinds import check_name
from schedbus.kube import Api, ApiError
from schedbus.model.errors import InputError, UnavailableError
from schedbus.runtime.settings import Settings, read_given
from schedbus.status import gather_status
from schedbus.store.connection import Store
from schedbus_cli import bulletins
from schedbus_cli.foreground import interruptible, offer, refuse_others, say, supervise
from schedbus_cli.invitation import invite
from schedbus_cli.options import new_app, with_settings
from schedbus_cli.output import plain
from schedbus_reconciler.service import chosen_controllers
from schedbus_sandbox.programs import find_program
from schedbus_sandbox.services import HISTORY_SECONDS, PROGRAMS, start_services
from schedbus_sandbox.supervisor import Supervisor

app = new_app()

_ACCEPTED = (
    *("kube", "filter", "reconciler", "cluster_name", "kinds", "log_level", "stale_after"),
    *("history", "history_max_bytes"),
)
_COMMANDS = (
    "schedbus top",
    "schedbus pending",
    "schedbus nodes",
    "schedbus estimate --request cpu=2,memory=4Gi",
    "schedbus tail",
)
_FIRST_SYNC_SECONDS = 30.0


@app.command()
@with_settings(*_ACCEPTED, controllers="none", history="1h")
def up(flags: dict[str, str]) -> None:
    """Run it all on your own cluster, with a local NATS and Redis.

    Nothing is written unless you give --controllers. --dry-run alone shows what podgroup and
    batchresource would write.
    """
    refuse_others("up", flags, _ACCEPTED)
    settings = _chosen(flags)
    with interruptible():
        settings = asyncio.run(_reach_cluster(settings))
        for name in PROGRAMS:
            find_program(name)
        supervise("up", settings.log_level, partial(_run, settings))


def _chosen(flags: Mapping[str, str]) -> Settings:
    """Unlike other commands, `up` takes nothing from a `demo` or an `up` that is running."""
    given = read_given(flags)
    given.setdefault("history", HISTORY_SECONDS)
    settings = Settings(**given)
    if "controllers" not in given and not settings.dry_run:
        settings = replace(settings, controllers=())
    check_name("--cluster-name", settings.cluster_name)
    settings.chosen_kinds()
    chosen_controllers(settings.controllers)
    return settings


async def _reach_cluster(settings: Settings) -> Settings:
    """Returns settings that name this same cluster from any folder and in any later context."""
    async with Api(settings.kubeconfig, settings.context) as api:
        credentials = api.credentials
        try:
            await api.cluster_uid()
        except UnavailableError as error:
            if isinstance(error, ApiError) and error.status == 403:
                raise InputError(
                    "this user may not get the namespace kube-system, by which a cluster is known"
                ) from None
            raise UnavailableError(f"cannot use {credentials.server}: {error}") from None
    say(plain(f"Watching {credentials.server} (context {credentials.context or 'in-cluster'})."))
    files = settings.kubeconfig or os.environ.get("KUBECONFIG", "")
    return replace(settings, kubeconfig=_absolute(files), context=credentials.context)


def _absolute(files: str) -> str | None:
    paths = (Path(each).expanduser().absolute() for each in files.split(os.pathsep) if each)
    return os.pathsep.join(map(str, paths)) or None


async def _run(settings: Settings, supervisor: Supervisor) -> NoReturn:
    say(bulletins.mandate(settings))
    settings = await start_services(supervisor, settings)
    offer(supervisor, settings)
    bus, store = await supervisor.enter(Bus(settings)), await supervisor.enter(Store(settings))
    look = partial(gather_status, bus, store, settings.stale_after)

    deadline = time.monotonic() + _FIRST_SYNC_SECONDS
    while bulletins.is_syncing(status := await look()) and time.monotonic() < deadline:  # noqa: ASYNC110
        await asyncio.sleep(0.2)
    say(f"\n{bulletins.overview(status)}\n")
    say(
        invite(
            supervisor, settings, (*_COMMANDS, *["schedbus shadow --wait 1m"] * settings.dry_run)
        )
    )
    while True:
        await asyncio.sleep(2)
        before, status = status, await look()
        for line in bulletins.changes(before, status):
            say(f"{datetime.now():%H:%M:%S}  {line}")
