"""Keeps credentials current."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace

from schedbus.kube.credentials.loader import Credentials, load_credentials
from schedbus.model.errors import InputError, UnavailableError

_PAUSE_SECONDS = 1.0
_RETRY_SECONDS = 30.0


class Renewer:
    def __init__(self, kubeconfig: str | None, first: Credentials) -> None:
        self.credentials = first
        self._kubeconfig = kubeconfig
        self._loaded_at = 0.0
        self._loading: asyncio.Task[None] | None = None

    async def aclose(self) -> None:
        if self._loading:
            self._loading.cancel()
            await asyncio.wait([self._loading])

    async def current(self) -> Credentials:
        """If expired ones cannot be renewed, the server is left to judge them."""
        held = self.credentials
        if time.time() >= held.expires and time.monotonic() >= self._loaded_at + _PAUSE_SECONDS:
            with suppress(UnavailableError):
                return await self.renew(held)
            if self.credentials is held:
                self.credentials = replace(held, expires=time.time() + _RETRY_SECONDS)
        return self.credentials

    async def renew(self, rejected: Credentials) -> Credentials:
        """One load serves all the calls that wait for it, and outlives any that gives up."""
        if self.credentials.route is rejected.route:
            if self._loading is None or self._loading.done():
                self._loading = asyncio.create_task(self._load())
                # Every caller may have left by the time that it fails.
                self._loading.add_done_callback(lambda task: task.cancelled() or task.exception())
            await asyncio.shield(self._loading)
        return self.credentials

    async def _load(self) -> None:
        await asyncio.sleep(self._loaded_at + _PAUSE_SECONDS - time.monotonic())
        try:
            # A later `kubectl config use-context` must not move us to another cluster.
            self.credentials = await load_credentials(self._kubeconfig, self.credentials.context)
        except InputError as error:
            # They loaded once, so this is a file in mid-rotation or a plugin's bad day.
            raise UnavailableError(str(error)) from None
        finally:
            self._loaded_at = time.monotonic()
