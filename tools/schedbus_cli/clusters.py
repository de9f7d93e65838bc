"""Puts one question to every cluster on the bus, or about each of several nodes."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from schedbus.bus.clusters import find_clusters
from schedbus.client import Client
from schedbus.model.answers import Listing
from schedbus.model.errors import InputError, SchedbusError, UnavailableError, describe
from schedbus.runtime.settings import Settings

T = TypeVar("T")


async def ask_every_cluster(
    settings: Settings, ask: Callable[[Client], Awaitable[T]]
) -> tuple[dict[str, T], dict[str, str]]:
    """The answers, and why the other clusters gave none. Raises if that is all of them."""

    async def ask_one(name: str) -> T | SchedbusError:
        try:
            async with Client(settings, cluster_name=name) as own:
                return await ask(own)
        except SchedbusError as error:
            return error

    async with Client(settings) as client:
        names = await find_clusters(client.bus)
    outcomes = dict(zip(names, await asyncio.gather(*map(ask_one, names)), strict=True))
    answers = {n: each for n, each in outcomes.items() if not isinstance(each, SchedbusError)}
    failures = {n: each for n, each in outcomes.items() if isinstance(each, SchedbusError)}
    unanswered = {name: describe(error) for name, error in failures.items()}
    if not answers:
        if failures and all(isinstance(each, InputError) for each in failures.values()):
            raise failures[names[0]]
        causes = "; ".join(f"{name}: {why}" for name, why in unanswered.items())
        raise UnavailableError(f"no cluster answered: {causes or 'the bus has none'}")
    return answers, unanswered


async def each_named(
    names: Sequence[str] | None, ask: Callable[[str], Awaitable[Listing[T]]]
) -> Listing[T]:
    """One listing of these nodes, or else of all. A name may be spelled `node/NAME`."""
    first, *rest = dict.fromkeys(name.removeprefix("node/") for name in names or [""])
    whole = await ask(first)
    for name in rest:
        more = await ask(name)
        whole.items += more.items
        whole.stale |= more.stale
    return whole
