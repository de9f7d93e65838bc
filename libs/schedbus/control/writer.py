"""The API server as a controller sees it: rate-limited, accounted for, and inert in a dry run."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

from schedbus.kube import MERGE_PATCH, Api, ApiError, Json
from schedbus.model.events import Action, Diff
from schedbus.model.meta import object_key
from schedbus.model.resources import Resource
from schedbus.store.throttle import Throttle

T = TypeVar("T")


def diff(before: Mapping[str, Any], after: Mapping[str, Any], path: str = "") -> Diff:
    """The fields in which two JSON objects differ. A list counts as one value."""
    found: Diff = {}
    for name in {**before, **after}:
        old, new = before.get(name), after.get(name)
        if old == new:
            continue
        if isinstance(old, dict | None) and isinstance(new, dict | None):
            found |= diff(old or {}, new or {}, f"{path}{name}.")
        else:
            found[path + name] = (old, new)
    return found


class Writer:
    """Each write names its own `diff`, which goes on the bus: keep env and the like out of it.

    A write returns the stored object, or None in a dry run. There, a change with an empty diff is
    no action.
    """

    def __init__(self, api: Api, throttle: Throttle, *, dry_run: bool) -> None:
        self._api = api
        self._throttle = throttle
        self._in_line = asyncio.Lock()
        self.dry_run = dry_run
        self.actions: list[Action] = []
        self.writes: list[Action] = []
        """The actions, but for those that the controller only reported."""

    async def get(self, resource: Resource, key: str) -> Json | None:
        return await self._call(lambda: self._api.get(resource, key))

    async def list(self, resource: Resource, namespace: str = "", **params: str) -> list[Json]:
        return await self._call(lambda: self._api.list(resource, namespace, **params))

    async def create(self, resource: Resource, body: Json, *, diff: Diff) -> Json | None:
        meta = body["metadata"]
        key = object_key(meta.get("namespace", ""), meta.get("name") or meta["generateName"])
        action = Action(verb="create", kind=resource.kind, key=key, diff=diff)
        return await self._write(action, lambda: self._api.create(resource, body))

    async def replace(
        self, resource: Resource, key: str, body: Json, *, diff: Diff, subresource: str = ""
    ) -> Json | None:
        """`body` comes from `get`, so that its resourceVersion guards the write."""
        action = Action(verb="update", kind=resource.kind, key=key, diff=diff)
        return await self._write(
            action, lambda: self._api.replace(resource, key, body, subresource)
        )

    async def patch(
        self,
        resource: Resource,
        key: str,
        patch: Json,
        *,
        uid: str,
        diff: Diff,
        subresource: str = "",
        patch_type: str = MERGE_PATCH,
    ) -> Json | None:
        """A merge patch that fails (409 or 422) if the name now belongs to another UID."""
        guarded = {**patch, "metadata": {**patch.get("metadata", {}), "uid": uid}}
        action = Action(verb="patch", kind=resource.kind, key=key, diff=diff)
        return await self._write(
            action, lambda: self._api.patch(resource, key, guarded, subresource, patch_type)
        )

    async def delete(self, resource: Resource, key: str, *, uid: str, version: str = "") -> None:
        """Fails with 409 if the UID, or a given resourceVersion, has changed. Gone is fine."""
        expected = {"uid": uid, "resourceVersion": version} if version else {"uid": uid}
        await self._write(
            Action(verb="delete", kind=resource.kind, key=key),
            lambda: self._api.delete(
                resource, key, preconditions=expected, propagationPolicy="Background"
            ),
        )

    async def _write(self, action: Action, call: Callable[[], Awaitable[T]]) -> T | None:
        result = None if self.dry_run else await self._call(call)
        if not self.dry_run or action.diff or action.verb in ("create", "delete"):
            self.actions.append(action)
            self.writes.append(action)
        return result

    async def _call(self, call: Callable[[], Awaitable[T]]) -> T:
        # One place in line for each reconcile, or its fan-out would queue ahead of all the others.
        async with self._in_line:
            await self._throttle.wait()
        try:
            return await call()
        except ApiError as error:
            if error.throttled and error.retry_after:
                await self._throttle.hold(error.retry_after)
            raise
