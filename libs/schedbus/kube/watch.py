"""Lists and watches as raw JSON, so that the caller decodes only the fields it keeps.

Protobuf would cost Python twice what it saves the API server, and what gzip saves us, the server
spends.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass, replace
from functools import partial

import msgspec

from schedbus.kube.api import Api
from schedbus.kube.errors import ApiError, UnreachableError
from schedbus.kube.retries import with_retries
from schedbus.model.meta import Fields
from schedbus.model.nesting import decode_pruned

# Anything from 500 to 4,000 is as quick. Larger pages take more memory, and smaller ones make a
# list quadratic, since etcd counts all the remaining keys for each.
_PAGE_SIZE = 1000
_MANY = 2000
"""From so many objects on, a probe does not have the server sift them."""
_WHOLE = "application/json"
_METADATA_ONLY = f"{_WHOLE};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{_WHOLE}"


class Versioned(Fields):
    resource_version: str


class ListMeta(Versioned):
    next_page: str = msgspec.field(default="", name="continue")
    remaining_item_count: int | None = None
    """The server leaves it out under a field selector."""


class Page(Fields):
    metadata: ListMeta
    items: list[msgspec.Raw] | None = None


class WatchEvent(Fields):
    type: str
    object: msgspec.Raw


class _Item(Fields):
    metadata: Versioned


_decode_page = msgspec.json.Decoder(Page).decode
_decode_event = msgspec.json.Decoder(WatchEvent).decode
_decode_item = msgspec.json.Decoder(_Item).decode


def version_of(item: msgspec.Raw) -> str:
    """The resourceVersion of an object or a bookmark, however unreadable the rest may be."""
    return decode_pruned(_decode_item, item).metadata.resource_version


@dataclass(frozen=True)
class Collection:
    """The objects at one API path that match its selectors."""

    api: Api
    path: str
    field_selector: str = ""
    on_retry: Callable[[ApiError], object] = lambda _: None
    """Told whenever a page has to be asked for again."""
    label_selector: str = ""

    async def pages(self, *, metadata_only: bool = False) -> AsyncGenerator[Page, None]:
        """A consistent list. Each page is fetched while the caller works on the one before."""

        def fetch(token: str) -> asyncio.Task[Page]:
            accept = _METADATA_ONLY if metadata_only else _WHOLE
            read = partial(self._page, _PAGE_SIZE, accept, token)
            return asyncio.create_task(with_retries(read, self.on_retry))

        fetching = fetch("")
        try:
            while True:
                page = await fetching
                if not page.metadata.next_page:
                    yield page
                    return
                fetching = fetch(page.metadata.next_page)
                await asyncio.sleep(0)  # Lets the request leave before the caller takes the CPU.
                yield page
        finally:
            fetching.cancel()
            await asyncio.gather(fetching, return_exceptions=True)

    async def probe(self, limit: int) -> Page:
        """The metadata of the first few objects, by a read that etcd has to vouch for.

        To find a few that match, the server may decode every object at the path. Where those are
        many, the page has the version alone.
        """
        by_field = self.field_selector and not self.field_selector.startswith("metadata.name=")
        if by_field or self.label_selector:
            whole = (await replace(self, field_selector="", label_selector="").probe(1)).metadata
            if whole.next_page and (whole.remaining_item_count or _MANY) >= _MANY:
                return Page(ListMeta(whole.resource_version, whole.next_page))
        return await self._page(limit, _METADATA_ONLY)

    async def version(self, timeout: float) -> str:
        """The current resourceVersion."""
        return (await self._page(1, _METADATA_ONLY, timeout=timeout)).metadata.resource_version

    async def watch(
        self, version: str, seconds: int, grace: float
    ) -> AsyncGenerator[list[WatchEvent], None]:
        """Events after `version`, in whatever batches they arrive. Ends only on a clean close."""
        params = self._params(
            watch="true",
            allowWatchBookmarks="true",
            resourceVersion=version,
            timeoutSeconds=str(seconds),
        )
        async with self.api.stream(
            "GET", self.path, params=params, timeout=seconds + grace
        ) as body:
            rest = b""
            while chunk := await body.readany():
                *lines, rest = (rest + chunk).split(b"\n")
                try:
                    events = [decode_pruned(_decode_event, line) for line in lines if line]
                except ValueError:
                    raise UnreachableError(f"watch {self.path}: a line is not JSON") from None
                failure = events.pop() if events and events[-1].type == "ERROR" else None
                if events:
                    yield events
                if failure:
                    raise ApiError(f"watch {self.path}", bytes(failure.object))
            if rest:
                raise UnreachableError(f"watch {self.path}: cut in the middle of a line")

    async def _page(
        self, limit: int, accept: str, token: str = "", timeout: float | None = None
    ) -> Page:
        params = self._params(limit=str(limit), **{"continue": token})
        async with self.api.stream(
            "GET", self.path, params=params, timeout=timeout, accept=accept
        ) as body:
            data = await body.read()
        try:
            return decode_pruned(_decode_page, data)
        except ValueError:
            raise UnreachableError(f"list {self.path}: the answer is not a list") from None

    def _params(self, **params: str) -> dict[str, str]:
        params |= {"fieldSelector": self.field_selector, "labelSelector": self.label_selector}
        return {name: value for name, value in params.items() if value}
