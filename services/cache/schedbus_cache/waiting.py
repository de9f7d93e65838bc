"""`query.why`, `query.pending` and `query.usage`."""

from functools import partial
from typing import Any

import msgspec

from schedbus.kinds import POD
from schedbus.model.abridge import encode_within
from schedbus.model.answers import Listing
from schedbus.model.usage import UsageQuery
from schedbus.model.waiting import PendingQuery, WhyQuery
from schedbus.scheduling.solve.explain.backlog import cursor_of
from schedbus.scheduling.solve.explain.questions import pending, why
from schedbus.scheduling.solve.explain.target import Target
from schedbus.scheduling.usage.shares import usage
from schedbus.store.reader import Cache
from schedbus_cache.paging import NotFoundError, within
from schedbus_cache.solving import Solver


async def explain(solver: Solver, cache: Cache, query: WhyQuery, max_bytes: int) -> msgspec.Raw:
    target = Target(query)
    pod = await cache.get(POD, target.key) if target.is_pod else None
    bound = pod if pod and pod.spec.node_name else None
    if (answer := await solver.solve(partial(why, bound=bound), query)) is None:
        raise NotFoundError(
            f"nothing is known of {query.kind}/{query.name} in namespace {query.namespace}"
            + (
                "; `schedbus pending` names all that waits"
                if target.is_pod
                else ": if it exists, none of its pods waits for a node"
            )
        )
    return msgspec.Raw(encode_within(answer, max_bytes))


async def list_pending(solver: Solver, query: PendingQuery, max_bytes: int) -> Listing[Any]:
    return await within(await solver.solve(pending, query), cursor_of, max_bytes)


async def list_usage(solver: Solver, query: UsageQuery, max_bytes: int) -> Listing[Any]:
    return await within(await solver.solve(usage, query), lambda item: item.name, max_bytes)
