"""Karmada's Estimator service. Everything below this module needs the extra `karmada`."""

import os
from collections.abc import Coroutine, Sequence
from dataclasses import replace
from typing import Any, Protocol

from schedbus.model.errors import InputError
from schedbus.runtime.settings import Settings
from schedbus.store.connection import Store
from schedbus_cache.solving import Solver


class CachedCluster(Protocol):
    settings: Settings
    store: Store
    solver: Solver


def serving(
    settings: Settings, clusters: Sequence[CachedCluster]
) -> list[Coroutine[Any, Any, None]]:
    """The work that `--grpc` adds to a cache: none if it is not given."""
    if settings.grpc is None:
        return []
    # We fork only to run a credential plugin, and gRPC's fork handlers would stall calls for it.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    try:
        from schedbus_cache.karmada.member import Member
        from schedbus_cache.karmada.server import serve
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in ("grpc", "google"):
            raise
        raise InputError("--grpc needs an extra: pip install 'schedbus[karmada]'") from None
    members = {}
    for each in clusters:
        name = each.settings.cluster_name
        # One context cannot stand for several clusters, so then each has that of its own name.
        access = replace(each.settings, context=name) if len(clusters) > 1 else each.settings
        members[name] = Member(access, each.solver, each.store)
    return [serve(settings.grpc, settings, members)]
