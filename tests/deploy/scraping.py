"""Reads what `--http` serves."""

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from schedbus_sandbox.ports import LOOPBACK, Port


class Listener:
    """The loopback address of an `--http`: by default a free one, to give to it."""

    def __init__(self, port=None):
        self._claim = None if port else Port()
        self.port = port or self._claim.number
        self.address = f"{LOOPBACK}:{self.port}"

    async def get(self, path):
        """The status and the text. The status is None while nothing listens."""
        try:
            async with aiohttp.request("GET", f"http://{self.address}{path}") as response:
                return response.status, await response.text()
        except aiohttp.ClientConnectionError as error:
            return None, str(error)

    async def says(self, path, status, words=""):
        found, text = await self.get(path)
        assert found == status, text
        assert words in text

    async def samples(self):
        status, text = await self.get("/metrics")
        assert status == 200, text
        return [each for family in text_string_to_metric_families(text) for each in family.samples]

    async def value(self, metric, **labels):
        """The sum of the series with these labels, or None if there is none."""
        values = [
            each.value
            for each in await self.samples()
            if each.name == metric and labels.items() <= each.labels.items()
        ]
        return sum(values) if values else None

    async def shows(self, metric, expected, **labels):
        assert await self.value(metric, **labels) == expected, (metric, labels)
