"""Puts one question to every cluster on the bus."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from schedbus.bus.clusters import find_clusters
from schedbus.client import Client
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
