"""Lists and watches as raw JSON, so that the caller decodes only the fields it keeps."""

import asyncio
from collections.abc import AsyncGenerator
from dataclasses import dataclass

import msgspec

from schedbus.kube.api import Api
from schedbus.kube.errors import ApiError, UnreachableError
from schedbus.model.meta import Fields

# etcd counts all the remaining keys for each page, so small pages make a list quadratic.
_PAGE_SIZE = 2000


class _ListMeta(Fields):
    resource_version: str = ""
    next_page: str = msgspec.field(default="", name="continue")


class Page(Fields):
    metadata: _ListMeta
    items: list[msgspec.Raw] | None = None


class WatchEvent(Fields):
    type: str
    object: msgspec.Raw


_decode_page = msgspec.json.Decoder(Page).decode
_decode_event = msgspec.json.Decoder(WatchEvent).decode


@dataclass(frozen=True)
class Collection:
    """The objects at one API path that match a field selector."""

    api: Api
    path: str
    field_selector: str = ""

    async def pages(self) -> AsyncGenerator[Page, None]:
        """A consistent list. Each page is fetched while the caller works on the one before."""
        fetching = asyncio.ensure_future(self._page(_PAGE_SIZE))
        try:
            while True:
                page = await fetching
                if not page.metadata.next_page:
                    yield page
                    return
                fetching = asyncio.ensure_future(self._page(_PAGE_SIZE, page.metadata.next_page))
                await asyncio.sleep(0)  # Lets the request leave before the caller takes the CPU.
                yield page
        finally:
            fetching.cancel()
            await asyncio.gather(fetching, return_exceptions=True)

    async def version(self, timeout: float) -> str:
        """The current resourceVersion, by a read that etcd has to vouch for."""
        return (await self._page(1, timeout=timeout)).metadata.resource_version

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
            partial = b""
            while chunk := await body.readany():
                *lines, partial = (partial + chunk).split(b"\n")
                try:
                    events = [_decode_event(line) for line in lines if line]
                except ValueError:
                    raise UnreachableError(f"watch {self.path}: a line is not JSON") from None
                failure = events.pop() if events and events[-1].type == "ERROR" else None
                if events:
                    yield events
                if failure:
                    raise ApiError(f"watch {self.path}", bytes(failure.object))
            if partial:
                raise UnreachableError(f"watch {self.path}: cut in the middle of a line")

    async def _page(self, limit: int, token: str = "", timeout: float | None = None) -> Page:
        params = self._params(limit=str(limit), **{"continue": token})
        async with self.api.stream("GET", self.path, params=params, timeout=timeout) as body:
            data = await body.read()
        try:
            return _decode_page(data)
        except ValueError:
            raise UnreachableError(f"list {self.path}: the answer is not a list") from None

    def _params(self, **params: str) -> dict[str, str]:
        params["fieldSelector"] = self.field_selector
        return {name: value for name, value in params.items() if value}
