"""`schedbus verify`."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated

import msgspec
import typer

from schedbus.bus.connection import Bus
from schedbus.bus.rollcall import call_roll, watched_kinds
from schedbus.bus.streams import check_cluster
from schedbus.kinds import NODE, POD, Filters
from schedbus.kube import Api
from schedbus.model.errors import UnavailableError
from schedbus.model.status import Replica
from schedbus.runtime.settings import Settings
from schedbus.store.connection import Store
from schedbus.store.layout import state_of
from schedbus.store.reader import Cache, checkpoints
from schedbus_cli.options import AllowStale, Output, duration_option, new_app, with_settings
from schedbus_cli.output import DATA_FORMS, print_data, table
from schedbus_cli.verification import Difference, Verifier

app = new_app()

_MOST_SHOWN = 50


@app.command()
@with_settings("bus", "store", "kube", "filter")
async def verify(
    settings: Settings,
    wait: Annotated[
        str, typer.Option(metavar="DURATION", help="How long a difference may take to go away.")
    ] = "5s",
    allow_stale: AllowStale = False,
    output: Output = "table",
) -> None:
    """Compare every cached object, and every node's totals, with a fresh list.

    It uses a running watcher's filter settings. Exits with 1 if anything differs.
    """
    patience, kinds = duration_option("--wait", wait), settings.chosen_kinds()
    counts: dict[str, int] = {}
    found: list[Difference] = []
    async with Api(settings.kubeconfig, settings.context) as api, Store(settings) as store:
        replicas, stored = await _replicas(settings), await checkpoints(store)
        cluster_uid = await api.cluster_uid()
        for checkpoint in stored.values():
            check_cluster(settings.cluster_name, checkpoint.cluster_uid, cluster_uid)
        cache = Cache(store, None if allow_stale else settings.stale_after)
        announced = next((each.filters for each in replicas if each.service == "watcher"), {})
        filters = msgspec.convert(announced, Filters) if announced else settings.filters
        if config_map := announced.get("colocationConfig"):
            kinds = replace(settings, colocation_config=str(config_map)).chosen_kinds()
        verifier = Verifier(api, cache, filters, patience)
        for name, kind in kinds.items():
            left_out = name not in (watched_kinds(replicas) or stored)
            unserved = state_of(stored.get(name), float("inf")) in ("absent", "forbidden")
            if kind in (POD, NODE) or not (left_out or unserved):
                # Not from `stored`, which has aged by as long as the kinds before this one took.
                cache.usable(kind, await cache.checkpoint(kind))
                counts[name], differences = await verifier.compare(kind)
                found += differences
    if output in DATA_FORMS:
        print_data({"ok": not found, "checked": counts, "differences": found}, output)
    else:
        print(_render(counts, found))
    raise typer.Exit(1 if found else 0)


async def _replicas(settings: Settings) -> list[Replica]:
    async with Bus(settings) as bus:
        with suppress(UnavailableError):  # The cache can be checked while NATS is away.
            return await call_roll(bus)
    return []


def _render(counts: dict[str, int], found: list[Difference]) -> str:
    checked = ", ".join(f"{count} {kind}" for kind, count in counts.items())
    if not found:
        return f"The cache agrees with the API server.\nChecked: {checked}, and the nodes' totals."
    rows = [(each.kind, each.key, each.problem) for each in found[:_MOST_SHOWN]]
    return (
        f"{table(('KIND', 'KEY', 'PROBLEM'), rows)}\n\n"
        f"Differences: {len(found)}. `schedbus reset` makes the cache start afresh."
    )
