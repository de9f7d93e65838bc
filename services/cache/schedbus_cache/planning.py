"""`query.whatif`, `query.reservations` and `query.reservable`."""

from typing import Any

import msgspec

from schedbus.model.abridge import encode_within
from schedbus.model.answers import Listing
from schedbus.model.meta import object_key
from schedbus.model.reservations import Reservable, ReservableQuery, ReservationsQuery
from schedbus.model.whatif import WhatIfQuery
from schedbus.scheduling.solve import reservations
from schedbus.scheduling.solve.whatif.question import whatif
from schedbus_cache.paging import within
from schedbus_cache.solving import Solver


async def suppose(solver: Solver, query: WhatIfQuery, max_bytes: int) -> msgspec.Raw:
    return msgspec.Raw(encode_within(await solver.solve(whatif, query), max_bytes))


async def list_reservations(
    solver: Solver, query: ReservationsQuery, max_bytes: int
) -> Listing[Any]:
    found = await solver.solve(reservations.list_reservations, query)
    return await within(found, lambda each: object_key(each.namespace, each.id), max_bytes)


async def judge(solver: Solver, query: ReservableQuery, _max_bytes: int) -> Reservable:
    return await solver.solve(reservations.judge, query)
