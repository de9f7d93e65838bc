"""A plain list and watch, so that the stand-in does not depend on the pipeline that it feeds."""

import asyncio
import contextlib

import msgspec

from schedbus.kube import Api, Json
from schedbus.kube.watch import Collection
from schedbus.model.errors import UnavailableError
from schedbus.model.meta import object_key
from schedbus.model.resources import Resource


class Mirror:
    """Keeps `objects` equal to the API server's, by key, and sets `changed` when they change."""

    def __init__(self, api: Api, resource: Resource, changed: asyncio.Event) -> None:
        self.objects: dict[str, Json] = {}
        self.listed = asyncio.Event()
        self._collection = Collection(api, resource.collection())
        self._changed = changed

    async def run(self) -> None:
        while True:
            with contextlib.suppress(UnavailableError):
                await self._watch(await self._list())
            await asyncio.sleep(1)

    async def _list(self) -> str:
        objects: list[Json] = []
        async for page in self._collection.pages():
            objects += map(msgspec.json.decode, page.items or ())
        self.objects = {key_of(each): each for each in objects}
        self.listed.set()
        self._changed.set()
        return page.metadata.resource_version

    async def _watch(self, version: str) -> None:
        while True:
            async for events in self._collection.watch(version, seconds=60, grace=10):
                for event in events:
                    body = msgspec.json.decode(event.object)
                    version = body["metadata"]["resourceVersion"]
                    if event.type == "DELETED":
                        self.objects.pop(key_of(body), None)
                    elif event.type != "BOOKMARK":
                        self.objects[key_of(body)] = body
                self._changed.set()


def key_of(body: Json) -> str:
    return object_key(body["metadata"].get("namespace", ""), body["metadata"]["name"])
