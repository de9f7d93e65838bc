"""The order in which an endpoint starts its queries: cheap ones first, and askers in turn."""

import asyncio
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

from schedbus.model.errors import NotReadyError

MAX_WAITING_COST = 8 * 2**20
_LEAST_COST = 4096
"""A query costs this much plus its size, which is all that we know of it before it runs."""


@dataclass(eq=False)
class _Ticket:
    turns: "Turns"
    asker: str
    cost: int
    rank: int
    called: asyncio.Future[bool]
    """Its result is False if the query is turned away."""

    async def __aenter__(self) -> None:
        await self.turns._enter(self)

    async def __aexit__(self, *_: object) -> None:
        self.turns._leave(self)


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
        self._turn_ends_at = 0.0
        self._timer: asyncio.TimerHandle | None = None
        """Runs only while a query waits. Most never do, and a timer is not cheap."""

    def take(self, asker: str, size: int) -> AbstractAsyncContextManager[None]:
        """Raises NotReadyError if too much waits, and this query would be the last to start."""
        loop, cost = asyncio.get_running_loop(), _LEAST_COST + size
        return _Ticket(self, asker, cost, self._rank + cost, loop.create_future())

    async def _enter(self, ticket: _Ticket) -> None:
        if self._current is None:
            return self._call(ticket)
        try:
            await self._wait(ticket)
        except BaseException:
            self._leave(ticket)
            raise

    async def _wait(self, ticket: _Ticket) -> None:
        own = (each.cost for each in self._waiting if each.asker == ticket.asker)
        ticket.rank += sum(cost for cost in own if cost <= ticket.cost)
        self._waiting.append(ticket)
        self._turn_away()
        self._time_the_turn()
        # Shielded, so that only this class ever settles the future.
        if not await asyncio.shield(ticket.called):
            raise NotReadyError("too many queries are waiting: ask again later")

    def _leave(self, ticket: _Ticket) -> None:
        if ticket is self._current:
            if self._timer:
                self._timer.cancel()
            self._current = self._timer = None
            if self._waiting:
                self._waiting.remove(first := min(self._waiting, key=lambda each: each.rank))
                self._call(first)
        elif not ticket.called.done():
            self._waiting.remove(ticket)

    def _call(self, ticket: _Ticket) -> None:
        self._current, self._rank = ticket, max(self._rank, ticket.rank)
        self._turn_ends_at = ticket.called.get_loop().time() + self._seconds
        ticket.called.set_result(True)
        self._time_the_turn()

    def _time_the_turn(self) -> None:
        if self._waiting and (current := self._current) and not self._timer:
            loop = current.called.get_loop()
            self._timer = loop.call_at(self._turn_ends_at, self._leave, current)

    def _turn_away(self) -> None:
        while sum(each.cost for each in self._waiting) > MAX_WAITING_COST:
            last = max(self._waiting, key=lambda each: each.rank)
            self._waiting.remove(last)
            last.called.set_result(False)
