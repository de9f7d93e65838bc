"""Holds a command that asks the cache to the cluster that --context or --kubeconfig names.

The cache is chosen by --nats-url and --cluster-name, so those two flags can only be checked.
"""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from schedbus.bus.streams import streams_of
from schedbus.client import Client
from schedbus.kube import Api, ApiError
from schedbus.model.errors import InputError, SchedbusError, UnavailableError
from schedbus.runtime.settings import Settings
from schedbus.store.connection import Store
from schedbus.store.reader import checkpoints


@asynccontextmanager
async def same_cluster(settings: Settings, *, has_store: bool) -> AsyncIterator[None]:
    context, uid = await _named_cluster(settings)

    async def confirmed() -> bool:
        cached = await _cached_cluster(settings, has_store)
        if cached and cached != uid:
            raise InputError(
                f"context {context!r} is not the cluster called {settings.cluster_name!r} on this "
                "bus; choose its cache with --cluster-name or --nats-url"
            )
        return bool(cached)

    if await confirmed():
        yield
        return
    # Nothing is stored yet, but `status --wait` and `tail` stay until something is.
    name = settings.cluster_name
    print(f"schedbus: cannot tell yet whether {name!r} is context {context!r}", file=sys.stderr)
    try:
        yield
    finally:
        with suppress(UnavailableError):
            await confirmed()


async def _named_cluster(settings: Settings) -> tuple[str | None, str]:
    async with Api(settings.kubeconfig, settings.context) as api:
        context = api.credentials.context
        try:
            return context, await api.cluster_uid()
        except UnavailableError as error:
            refused = isinstance(error, ApiError) and error.status in (401, 403, 404)
            raise (InputError if refused else UnavailableError)(
                f"cannot tell whether context {context!r} is the cached cluster: {error}"
            ) from None


async def _cached_cluster(settings: Settings, has_store: bool) -> str:
    """The UID of its kube-system, or "" if nothing is stored under the name."""
    if has_store:
        with suppress(UnavailableError):
            async with Store(settings) as store:
                for checkpoint in (await checkpoints(store)).values():
                    if checkpoint.cluster_uid:
                        return checkpoint.cluster_uid
    async with Client(settings) as client:
        # An observer may only send queries. The streams tell if no cache runs, or an older one.
        with suppress(SchedbusError):
            if uid := (await client.status()).cluster_uid:
                return uid
        streams = (await streams_of(client.bus)).values()
        return max((each.identity.cluster_uid for each in streams), default="")
