"""The order in which an endpoint starts its queries: cheap ones first, and askers in turn."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from schedbus.model.errors import NotReadyError

MAX_WAITING_COST = 8 * 2**20
_LEAST_COST = 4096
"""A query costs this much plus its size, which is all that we know of it before it runs."""


@dataclass(eq=False)
class _Ticket:
    asker: str
    cost: int
    rank: int
    called: asyncio.Future[bool]
    """Its result is False if the query is turned away."""


class Turns:
    """Fair queuing: a query's rank is where it would finish if its asker had the endpoint alone.

    Ranks count from that of the query last started, so a costly query is not passed for ever.
    """

    def __init__(self, seconds: float) -> None:
        """A query that has run for `seconds` goes on, but no longer keeps the next one waiting."""
        self._seconds = seconds
        self._waiting: list[_Ticket] = []
        self._current: _Ticket | None = None
        self._rank = 0

    @asynccontextmanager
    async def take(self, asker: str, size: int) -> AsyncIterator[None]:
        """Raises NotReadyError if too much waits, and this query would be the last to start."""
        loop, cost = asyncio.get_running_loop(), _LEAST_COST + size
        ahead = sum(t.cost for t in self._waiting if t.asker == asker and t.cost <= cost)
        ticket = _Ticket(asker, cost, self._rank + ahead + cost, loop.create_future())
        self._waiting.append(ticket)
        self._call_next()
        self._turn_away()
        timer = None
        try:
            # Shielded, so that only this class ever settles the future.
            if not await asyncio.shield(ticket.called):
                raise NotReadyError("too many queries are waiting: ask again later")
            timer = loop.call_later(self._seconds, self._leave, ticket)
            yield
        finally:
            if timer:
                timer.cancel()
            self._leave(ticket)

    def _leave(self, ticket: _Ticket) -> None:
        if ticket is self._current:
            self._current = None
            self._call_next()
        elif not ticket.called.done():
            self._waiting.remove(ticket)

    def _call_next(self) -> None:
        if self._current is None and self._waiting:
            self._current = ticket = min(self._waiting, key=lambda each: each.rank)
            self._waiting.remove(ticket)
            self._rank = max(self._rank, ticket.rank)
            ticket.called.set_result(True)

    def _turn_away(self) -> None:
        while sum(each.cost for each in self._waiting) > MAX_WAITING_COST:
            last = max(self._waiting, key=lambda each: each.rank)
            self._waiting.remove(last)
            last.called.set_result(False)
