"""Waiting work and usage for `top`. They cost the cache work, so only what is in sight is asked."""

import asyncio
import time
from dataclasses import dataclass
from typing import NoReturn

from schedbus.client import Client
from schedbus.model.errors import SchedbusError, describe
from schedbus.model.usage import UsageReport
from schedbus.model.waiting import Explanation, Pending, WaitingItem
from schedbus.runtime.tasks import wait

_POLL_SECONDS = 2.0
_REST = 9


@dataclass(frozen=True)
class Question:
    pane: str = ""
    namespace: str = ""
    item: WaitingItem | None = None
    """The one to explain."""


class WorkFeed:
    def __init__(self, client: Client) -> None:
        self.question = Question()
        self.answer: Pending | UsageReport | Explanation | None = None
        self.problem = ""
        self._client = client
        self._asked = asyncio.Event()

    def ask(self, question: Question) -> None:
        if question != self.question:
            self.question, self.answer, self.problem = question, None, ""
            self._asked.set()

    async def run(self) -> NoReturn:
        while True:
            began, question = time.monotonic(), self.question
            try:
                answer, problem = await self._answer(question), ""
            except SchedbusError as error:
                answer, problem = None, describe(error)
            if question is self.question:
                self.answer, self.problem = answer, problem
            await wait(self._asked, max(_POLL_SECONDS, _REST * (time.monotonic() - began)))

    async def _answer(self, question: Question) -> Pending | UsageReport | Explanation | None:
        if item := question.item:
            return await self._client.why(f"{item.kind}/{item.name}", namespace=item.namespace)
        if question.pane == "waiting":
            return await self._client.pending(namespace=question.namespace)
        if question.pane == "usage":
            return await self._client.usage(namespace=question.namespace)
        return None
