"""Compares the cache with the API server, on a cluster that may be changing meanwhile."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import msgspec

from schedbus.kinds import POD, Filters, Kind
from schedbus.kinds.sighting import content_of, sight, stand_ins
from schedbus.kube import Api
from schedbus.kube.discovery import discover
from schedbus.kube.watch import Collection
from schedbus.model.events import Message
from schedbus.model.meta import Object
from schedbus.model.pod import Pod
from schedbus.model.quantity import Amounts
from schedbus.model.requests import effective_request
from schedbus.store.reader import Cache

_AT_ONCE = 20
_PAUSE_SECONDS = 0.25


class Difference(Message, kw_only=True):
    kind: str
    key: str
    problem: str


@dataclass
class Verifier:
    """A difference counts only if it is still there each time that we look again."""

    api: Api
    cache: Cache
    filters: Filters
    patience: float

    async def compare(self, kind: Kind[Any]) -> tuple[int, list[Difference]]:
        """How many objects should be cached, and what differs."""
        if kind.resource.other_versions:
            kind = replace(kind, resource=await discover(self.api, kind.resource) or kind.resource)
        live: dict[str, int] = {}
        recount: dict[str, Counter[str]] = {}
        async for obj in self._live(kind, kind.field_selector):
            live[obj.key] = content_of(obj)
            if kind is POD:
                _count(recount, obj)
        cached = {obj.key: content_of(obj) async for obj in self.cache.scan(kind)}
        suspects = _differing(live, cached)
        found = await self._settle(kind.name, suspects, lambda key: self._check_object(kind, key))
        if kind is POD:
            totals = {name: each.requested for name, each in (await self.cache.totals()).items()}
            found += await self._settle("totals", _differing(recount, totals), self._check_totals)
        return len(live), found

    async def _settle(
        self, what: str, suspects: list[str], check: Callable[[str], Awaitable[str | None]]
    ) -> list[Difference]:
        deadline = time.monotonic() + self.patience
        while True:
            problems: dict[str, str] = {}
            for first in range(0, len(suspects), _AT_ONCE):
                keys = suspects[first : first + _AT_ONCE]
                found = await asyncio.gather(*map(check, keys))
                problems |= {key: text for key, text in zip(keys, found, strict=True) if text}
            suspects = list(problems)
            if not suspects or time.monotonic() > deadline:
                return [Difference(kind=what, key=k, problem=text) for k, text in problems.items()]
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _check_object(self, kind: Kind[Any], key: str) -> str | None:
        body = await self.api.get(kind.resource, key)
        raws = [msgspec.Raw(msgspec.json.encode(body))] if body else []
        live = next(iter(self._publishable(kind, raws)), None)
        return problem_with(kind, live, await self.cache.get(kind, key))

    async def _check_totals(self, node: str) -> str | None:
        recount: dict[str, Counter[str]] = {}
        escaped = node.replace("\\", "\\\\").replace(",", "\\,").replace("=", "\\=")
        async for pod in self._live(POD, f"spec.nodeName={escaped}"):
            _count(recount, pod)
        live, cached = dict(recount.get(node, {})), (await self.cache.totals_of(node)).requested
        return None if live == cached else f"cached {_spell(cached)}, but live {_spell(live)}"

    async def _live(self, kind: Kind[Any], field_selector: str) -> AsyncIterator[Any]:
        source = Collection(self.api, kind.path, field_selector, label_selector=kind.label_selector)
        async with aclosing(source.pages()) as pages:
            async for page in pages:
                for obj in self._publishable(kind, page.items or ()):
                    yield obj

    def _publishable(self, kind: Kind[Any], raws: Iterable[msgspec.Raw]) -> list[Any]:
        sightings = (sight(kind, raw, self.filters) for raw in raws)
        return [each.object for each in sightings if each.is_published(kind)]


def problem_with(kind: Kind[Any], live: Object | None, cached: Object | None) -> str | None:
    if live is None or cached is None:
        return None if live is cached else "not in the cache" if live else "only in the cache"
    if live.metadata.uid != cached.metadata.uid:
        return f"cached with UID {cached.metadata.uid}, but live with {live.metadata.uid}"
    if content_of(cached) in map(content_of, chain([live], stand_ins(kind, live))):
        return None
    versions = cached.metadata.resource_version, live.metadata.resource_version
    return "the cached version, {}, differs from the live one, {}".format(*versions)


def _count(recount: dict[str, Counter[str]], pod: Pod) -> None:
    if pod.spec.node_name and not pod.finished:
        recount.setdefault(pod.spec.node_name, Counter()).update(effective_request(pod), pods=1)


def _differing(live: Mapping[str, object], cached: Mapping[str, object]) -> list[str]:
    return sorted(key for key in live.keys() | cached.keys() if live.get(key) != cached.get(key))


def _spell(amounts: Amounts) -> str:
    return ",".join(f"{name}={value}" for name, value in sorted(amounts.items())) or "nothing"
